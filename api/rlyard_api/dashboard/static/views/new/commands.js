// The same submission, from a terminal.

import { storedKey } from "../../api/key.js";
import { snippet } from "../../widgets/buttons.js";

/** A terminal would act on these as they are pasted, and no valid job file holds one. */
const CONTROL = /[^\P{Cc}\n\t]/gu;

const quoted = (word) => (/^[\w:/.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The shell expands nothing in it, and no line of the file can end it. */
function hereDocument(file) {
  const text = file.replace(CONTROL, "").trimEnd();
  let end = "EOF";
  while (text.includes(end)) end += "_";
  return `<<'${end}'\n${text}\n${end}`;
}

export function commands(file) {
  const service = new URL(".", location.href).href.replace(/\/$/, "");
  const header = storedKey() ? ` \\\n  -H "Authorization: Bearer $RLYARD_API_KEY"` : "";
  const input = hereDocument(file);
  return [
    snippet(
      "With the command line",
      "the rlyard command",
      `RLYARD_URL=${quoted(service)} \\\n  rlyard submit - ${input}`,
    ),
    snippet(
      "With curl",
      "the curl command",
      `curl ${quoted(`${service}/v1/jobs`)}${header} \\\n  --data-binary @- ${input}`,
    ),
  ];
}
