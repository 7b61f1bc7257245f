// Changing a job's name and labels.

import { may } from "../../api/caller.js";
import { ApiError, jobPath, request } from "../../api/client.js";
import { jobTask } from "../../api/job.js";
import { h } from "../../base/dom.js";
import { iconButton } from "../../widgets/buttons.js";
import { ask, field, textBox } from "../../widgets/dialog.js";

export function editButton(job, onDone) {
  const onclick = () => edit(job).then(onDone);
  return may("write") && iconButton("edit", "Edit the name and labels", onclick);
}

/** Only what has been changed is sent, so that another's edit meanwhile is kept. */
function edit(job) {
  const lines = Object.entries(job.labels).map((pair) => pair.join("="));
  const name = textBox("name", { value: job.name, placeholder: jobTask(job), autofocus: true });
  const labels = h("textarea", { name: "labels", spellcheck: "false" }, lines.join("\n"));
  return ask({
    title: "Edit this job",
    body: [field("Name", name), field("Labels", labels, "One on each line, as `team=control`.")],
    confirm: "Save",
    dismiss: "Not now",
    submit() {
      const changes = {
        ...(name.value !== name.defaultValue && { name: name.value.trim() || null }),
        labels: changedLabels(readLabels(labels.defaultValue), readLabels(labels.value)),
      };
      return request(jobPath(job.id), { method: "PATCH", body: JSON.stringify(changes) });
    },
  });
}

function readLabels(text) {
  const labels = new Map();
  for (const line of text.split("\n").filter((each) => each.trim())) {
    const [, key, value] = line.match(/^([^=]*)=?(.*)$/s).map((part) => part.trim());
    if (labels.has(key)) throw new ApiError(422, { detail: `The label ${key} is given twice.` });
    labels.set(key, value);
  }
  return labels;
}

/** A label that has gone is null. */
function changedLabels(before, after) {
  const keys = [...before.keys(), ...after.keys()];
  const changed = keys.filter((key) => before.get(key) !== after.get(key));
  return Object.fromEntries(changed.map((key) => [key, after.get(key) ?? null]));
}
