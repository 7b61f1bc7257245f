// The tabs that list a job's checkpoints and its changes of state.

import { may } from "../../api/caller.js";
import { get, jobPath } from "../../api/client.js";
import { download, POLICY_FORMATS } from "../../api/files.js";
import { isActive, objectiveOf } from "../../api/job.js";
import { h, patch } from "../../base/dom.js";
import { bytes, dateAndTime, NOTHING, number, whole } from "../../base/format.js";
import { actionButton } from "../../widgets/buttons.js";
import { badge, when } from "../../widgets/facts.js";
import { empty, loading, prose } from "../../widgets/notices.js";
import { table } from "../../widgets/table.js";
import { publish } from "../policies/publishing.js";
import { following } from "./follow.js";

export function downloadPolicy(job, checkpoint, format, suffix = "") {
  return download(
    jobPath(job.id, "/policy"),
    { checkpoint, format },
    `${job.id}${suffix}.${format}`,
  );
}

/** The policy to offer: "best", or before any evaluation "latest", or with no checkpoint null. */
export async function policyToOffer(job, signal) {
  if (job.summary.best_eval_return !== null) return "best";
  const { checkpoints } = await get(jobPath(job.id, "/checkpoints"), {}, signal);
  return checkpoints.length ? "latest" : null;
}

export function checkpointsTab({ signal }) {
  const element = h("div.stack", loading("checkpoints"));
  return following(signal, element, async (job, current) => {
    const { checkpoints } = await get(jobPath(job.id, "/checkpoints"), {}, current);
    if (!checkpoints.length) return patch(element, noCheckpoints(job));
    patch(
      element,
      table("Checkpoints", checkpointColumns(job), checkpoints.toReversed()),
      h(
        "p.hint",
        prose(
          "Open a safetensors file with `rlyard.load_policy`. An ONNX file needs only ONNX Runtime.",
        ),
      ),
    );
  });
}

function noCheckpoints(job) {
  return isActive(job)
    ? empty(
        "No checkpoints yet",
        "One is saved at each best evaluation, at intervals, and when you pause the job.",
      )
    : empty("No checkpoints", "The job stopped before it saved one. Resume it to start again.");
}

function checkpointColumns(job) {
  const marks = (each) => ["best", "latest"].map((mark) => each[mark] && h("span.tag", mark));
  const downloads = ({ id, step }) =>
    Object.entries(POLICY_FORMATS).map(([format, text]) =>
      actionButton(text, "download", () => downloadPolicy(job, id, format, `-${step}`), {
        name: `Download ${text} at step ${whole(step)}`,
      }),
    );
  const publishing = ({ id, step }) =>
    may("write") &&
    actionButton("Publish", "tag", () => publish(job, id, `checkpoint at step ${whole(step)}`), {
      name: `Publish step ${whole(step)}`,
    });
  return [
    {
      title: "Step",
      cell: (each) => h("div.cluster", h("b", whole(each.step)), marks(each)),
    },
    objectiveOf(job.spec) && {
      title: "Objective",
      kind: "number",
      cell: (each) => number(each.objective),
    },
    {
      title: "Return",
      kind: objectiveOf(job.spec) ? "number optional" : "number",
      cell: (each) => number(each.eval_return),
    },
    { title: "Size", kind: "number optional", cell: (each) => bytes(each.size_bytes) },
    { title: "Saved", kind: "number optional", cell: (each) => when(each.created_at) },
    {
      title: "Policy",
      kind: "buttons",
      cell: (each) => h("div.cluster", downloads(each), publishing(each)),
    },
  ].filter(Boolean);
}

const HISTORY_COLUMNS = [
  { title: "State", cell: (event) => badge(event.state) },
  { title: "Reason", kind: "main prose", cell: reasonOf },
  { title: "Attempt", kind: "number optional", cell: (event) => event.attempt || NOTHING },
  { title: "Time", kind: "number date", cell: (event) => dateAndTime(event.time) },
];

function reasonOf({ reason, resumed_from_step: step }) {
  return step === null ? reason : `${reason} Resumed from step ${whole(step)}.`;
}

export function historyTab({ signal }) {
  const element = h("div.stack", loading("the history"));
  return following(signal, element, async (job, current) => {
    const { events } = await get(jobPath(job.id, "/events"), {}, current);
    const likeness = job.resumed_exactly
      ? "exactly, so it equals"
      : "inexactly, so it may differ from";
    patch(
      element,
      table("History", HISTORY_COLUMNS, events.toReversed()),
      job.resumed_exactly !== null &&
        h("p.hint", `The job resumed ${likeness} a run that was never interrupted.`),
    );
  });
}
