// Files come through fetch, since a plain link could carry the key only in its URL.

import { h } from "../base/dom.js";
import { request } from "./client.js";

/** What each format of a policy's file is called. */
export const POLICY_FORMATS = { safetensors: "safetensors", onnx: "ONNX" };

export function fetchFile(path, query, signal) {
  return request(path, { query, signal, patience: null, read: (response) => response.blob() });
}

export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function download(path, query, name) {
  saveFile(await fetchFile(path, query), name);
}
