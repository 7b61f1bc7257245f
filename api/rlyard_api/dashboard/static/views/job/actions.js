// What can be done to a job in each state.

import { may } from "../../api/caller.js";
import { erase, jobPath, post } from "../../api/client.js";
import { isActive, stopRules, titleOf } from "../../api/job.js";
import { h } from "../../base/dom.js";
import { sentenceCase, ungrouped, whole } from "../../base/format.js";
import { go, link } from "../../base/router.js";
import { actionButton } from "../../widgets/buttons.js";
import { ask } from "../../widgets/dialog.js";
import { icon } from "../../widgets/icons.js";
import { prose, toast } from "../../widgets/notices.js";
import { evaluateLink } from "../evaluations/files.js";
import { publish } from "../policies/publishing.js";
import { downloadPolicy } from "./records.js";

/** `onDone` is called after anything that may have changed the job. */
export function jobActions(job, policy, onDone) {
  const save = () => downloadPolicy(job, policy, "safetensors");
  const download =
    policy && actionButton(`${sentenceCase(policy)} policy`, "download", save, { key: "policy" });
  if (!may("write")) return [download];
  const button = (text, symbol, action, key) =>
    actionButton(text, symbol, () => action(job).finally(onDone), { key });
  const canCancel = isActive(job) || job.state === "paused";
  return [
    isActive(job) && button("Pause", "paused", pause, "run"),
    job.state === "succeeded"
      ? button("Train further", "play", extend, "run")
      : !isActive(job) && button("Resume", "play", resume, "run"),
    canCancel && button("Cancel", "cancelled", cancel),
    h("a.button", { href: link("/new", { clone: job.id }) }, icon("copy"), "Clone"),
    policy && evaluateLink({ trained: { job: job.id, checkpoint: policy } }),
    policy && actionButton("Publish", "tag", () => publish(job, policy, `${policy} checkpoint`)),
    download,
    !canCancel && button("Delete", "bin", remove),
  ];
}

async function pause(job) {
  const { state } = await post(jobPath(job.id, "/pause"));
  if (state === "running") toast("It will pause once it has saved a checkpoint.");
}

const resume = (job) => post(jobPath(job.id, "/resume"));

function extend(job) {
  const rules = stopRules(job).map(([name, value]) => `\`stop.${name}: ${value}\``);
  const input = h("input", {
    name: "total",
    value: whole(2 * job.step),
    required: true,
    autofocus: true,
  });
  return ask({
    title: "Train further",
    body: [
      h("p", `It carries on from its latest checkpoint, at step ${whole(job.step)}.`),
      rules.length > 0 &&
        h("p", prose(`It drops its stop rules (${rules.join(", ")}), and runs to the new total.`)),
      h("label.field", h("span", "Total steps"), input),
    ],
    confirm: "Resume",
    dismiss: "Not now",
    submit: (form) =>
      post(jobPath(job.id, "/resume"), {
        body: JSON.stringify({ total_steps: ungrouped(form.get("total")) }),
      }),
  });
}

function cancel(job) {
  return ask({
    title: "Cancel this job?",
    body: h(
      "p",
      h("b", titleOf(job)),
      " stops at once. Its checkpoints stay, and it can be resumed from the latest.",
    ),
    confirm: "Cancel the job",
    dismiss: "Keep it",
    look: "danger",
    submit: () => post(jobPath(job.id, "/cancel")),
  });
}

function remove(job) {
  return ask({
    title: "Delete this job?",
    body: h(
      "p",
      h("b", titleOf(job)),
      " goes for good, with its curves, its log and its checkpoints. Versions that were published from it stay.",
    ),
    confirm: "Delete the job",
    dismiss: "Keep it",
    look: "danger",
    async submit() {
      await erase(jobPath(job.id));
      await go("/jobs");
    },
  });
}
