// The API key or token, and the project to act in. The browser keeps them, and no URL holds them.

import { inThisTab, onThisDevice } from "../base/storage.js";

const STORED_AS = "rlyard.key";
const REFRESH_TOKEN = "rlyard.refresh-token";
const PROJECT = "rlyard.project";

export const storedKey = () => inThisTab.getItem(STORED_AS) ?? onThisDevice.getItem(STORED_AS);

/** A tab with a key of its own has no part in the sign-in that the others share. */
export const refreshToken = () =>
  inThisTab.getItem(STORED_AS) ? null : onThisDevice.getItem(REFRESH_TOKEN);

export function storeKey(key, { remember }) {
  forgetKey();
  (remember ? onThisDevice : inThisTab).setItem(STORED_AS, key);
}

/** Every tab shares a sign-in, and so signing out ends it in all of them. */
export function storeSession({ id_token, refresh_token }) {
  onThisDevice.setItem(STORED_AS, id_token);
  inThisTab.removeItem(STORED_AS);
  if (refresh_token) onThisDevice.setItem(REFRESH_TOKEN, refresh_token);
  else forgetRefreshToken();
}

export const forgetRefreshToken = () => onThisDevice.removeItem(REFRESH_TOKEN);

export function forgetKey() {
  inThisTab.removeItem(STORED_AS);
  onThisDevice.removeItem(STORED_AS);
  forgetRefreshToken();
}

// Each tab has its own, and a new tab starts with the last that was chosen.
let project = inThisTab.getItem(PROJECT) ?? onThisDevice.getItem(PROJECT);

/** A name, `*` for all projects, or null to leave it to the service. */
export const chosenProject = () => project;

export function chooseProject(name) {
  project = name;
  for (const area of [inThisTab, onThisDevice]) {
    if (name) area.setItem(PROJECT, name);
    else area.removeItem(PROJECT);
  }
}

/** Stay in a project after a reload, whatever other tabs choose meanwhile. */
export function keepProject(name) {
  project = name;
  inThisTab.setItem(PROJECT, name);
}

export const projectHeader = () => project && { "Rlyard-Project": encodeURIComponent(project) };
