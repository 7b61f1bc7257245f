// The same submission, from a terminal.

import { chosenProject } from "../../api/key.js";
import { curl, quoted, serviceUrl } from "../../api/shell.js";
import { snippet } from "../../widgets/buttons.js";

/** A terminal would act on these as they are pasted, and no valid file holds one. */
const CONTROL = /[^\P{Cc}\n\t]/gu;

/** The shell expands nothing in it, and no line of the file can end it. */
function hereDocument(file) {
  const text = file.replace(CONTROL, "").trimEnd();
  let end = "EOF";
  while (text.includes(end)) end += "_";
  return `<<'${end}'\n${text}\n${end}`;
}

export function commands(file, { collection, command }) {
  const input = hereDocument(file);
  const project = chosenProject() ? ` RLYARD_PROJECT=${quoted(chosenProject())}` : "";
  return [
    snippet(
      "With the command line",
      "the rlyard command",
      `RLYARD_URL=${quoted(serviceUrl())}${project} \\\n  rlyard ${command} - ${input}`,
    ),
    snippet(
      "With curl",
      "the curl command",
      `${curl(`v1/${collection}`)} \\\n  --data-binary @- ${input}`,
    ),
  ];
}
