// Calls to the service, written for a terminal.

import { projectHeader, storedKey } from "./key.js";

/** With the path that a proxy serves it under. */
export const serviceUrl = () => new URL(".", location.href).href.replace(/\/$/, "");

export const quoted = (word) =>
  /^[\w:/.@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** The start of a command. It names a variable in place of the key. */
export function curl(path) {
  const header = storedKey() ? ` \\\n  -H "Authorization: Bearer $RLYARD_API_KEY"` : "";
  const project = Object.entries(projectHeader() ?? {}).map(
    (pair) => ` \\\n  -H ${quoted(pair.join(": "))}`,
  );
  return `curl ${quoted(`${serviceUrl()}/${path}`)}${header}${project}`;
}
