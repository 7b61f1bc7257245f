// The API key. It is kept by the browser, and only ever sent in a header.

import { inThisTab, onThisDevice } from "../base/storage.js";

const STORED_AS = "rlyard.key";

export const storedKey = () => inThisTab.getItem(STORED_AS) ?? onThisDevice.getItem(STORED_AS);

export function storeKey(key, { remember }) {
  forgetKey();
  (remember ? onThisDevice : inThisTab).setItem(STORED_AS, key);
}

export function forgetKey() {
  inThisTab.removeItem(STORED_AS);
  onThisDevice.removeItem(STORED_AS);
}
