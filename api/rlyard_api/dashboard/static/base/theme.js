// Light or dark: as the system has it, until the user chooses the other.

import { onThisDevice } from "./storage.js";

const STORED_AS = "rlyard.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
const changes = new EventTarget();
const resolved = new Map();

const systemTheme = () => (system.matches ? "dark" : "light");

export const currentTheme = () => onThisDevice.getItem(STORED_AS) ?? systemTheme();
export const otherTheme = () => (currentTheme() === "dark" ? "light" : "dark");

export function switchTheme() {
  if (otherTheme() === systemTheme()) onThisDevice.removeItem(STORED_AS);
  else onThisDevice.setItem(STORED_AS, otherTheme());
  apply();
}

export function onThemeChange(listener, signal) {
  changes.addEventListener("change", listener, { signal });
}

/** A colour from tokens.css, in a form that a canvas takes. */
export function colour(token, opacity = 1) {
  if (!resolved.has(token)) {
    const probe = root.appendChild(document.createElement("span"));
    probe.style.color = `var(--${token})`;
    resolved.set(
      token,
      getComputedStyle(probe)
        .color.match(/[\d.]+/g)
        .slice(0, 3)
        .join(" "),
    );
    probe.remove();
  }
  return `rgb(${resolved.get(token)} / ${opacity})`;
}

function apply() {
  root.style.colorScheme = currentTheme();
  resolved.clear();
  changes.dispatchEvent(new Event("change"));
}

system.addEventListener("change", apply);
apply();
