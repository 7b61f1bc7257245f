// Calls to the service, written for a terminal.

import { storedKey } from "./key.js";

/** With the path that a proxy serves it under. */
export const serviceUrl = () => new URL(".", location.href).href.replace(/\/$/, "");

export const quoted = (word) =>
  /^[\w:/.@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** The start of a command. It names a variable in place of the key. */
export function curl(path) {
  const header = storedKey() ? ` \\\n  -H "Authorization: Bearer $RLYARD_API_KEY"` : "";
  return `curl ${quoted(`${serviceUrl()}/${path}`)}${header}`;
}
