// The top of a job's page: who it is, what is the matter with it, and how far it has got.

import {
  aimOf,
  isOpenEnded,
  jobTask,
  metStopRule,
  objectiveOf,
  secondsElapsed,
  secondsLeft,
  titleOf,
} from "../../api/job.js";
import { h } from "../../base/dom.js";
import { compact, duration, NOTHING, number, whole } from "../../base/format.js";
import { copyButton } from "../../widgets/buttons.js";
import {
  badge,
  figures,
  jobProgress,
  pageHead,
  studyHref,
  submitter,
  tags,
} from "../../widgets/facts.js";
import { fault, notice, prose, warnings } from "../../widgets/notices.js";

/** `edit` is the button beside its name. */
export function summary(job, actions, edit) {
  const objective = objectiveOf(job.spec);
  const below = [
    job.name && h("span", jobTask(job)),
    objective && h("span", `Objective: ${aimOf(objective)}`),
    submitter(job),
    h("span.id", job.id, copyButton("the job's id", job.id)),
    job.study_id && h("a", { href: studyHref(job.study_id) }, "Part of a study"),
    tags(job),
    job.summary.choice && h("span", job.summary.choice),
  ];
  return [
    pageHead(titleOf(job), { beside: [badge(job.state), edit], below, actions }),
    trouble(job),
    earlyEnd(job),
    warnings(job.summary.warnings),
    (job.step > 0 || job.state === "running") && keyFigures(job),
  ];
}

function trouble({ error, waiting_reason, step }) {
  if (waiting_reason) return notice("queued", "Waiting", h("p", prose(waiting_reason)));
  if (!error) return null;
  return notice(
    "failed",
    [step ? `Failed after ${whole(step)} steps ` : "Failed ", h("code", error.code)],
    fault(error),
  );
}

function earlyEnd(job) {
  const [name, value] = metStopRule(job) || [];
  if (job.summary.stop_reason === "total_steps" && isOpenEnded(job)) {
    return notice("succeeded", "Ended at its cap", h("p", "It may gain from more steps."));
  }
  if (!name) return null;
  const total = isOpenEnded(job) ? "" : ` of ${whole(job.total_steps)}`;
  const why = `It met \`stop.${name}: ${value}\` at step ${whole(job.step)}${total}.`;
  return notice("succeeded", "Ended by a stop rule", h("p", prose(why)));
}

/** With an objective, the best checkpoint need not have the best return. */
function scores({ spec, summary }) {
  if (!objectiveOf(spec)) {
    return [
      ["Best return", number(summary.best_eval_return)],
      ["Last return", number(summary.last_eval_return)],
    ];
  }
  return [
    ["Best objective", number(summary.best_objective)],
    ["Last objective", number(summary.last_objective)],
    ["Return at its best", number(summary.best_eval_return)],
  ];
}

function keyFigures(job) {
  const { random_return, steps_per_second } = job.summary;
  return figures([
    ["Steps", jobProgress(job)],
    ...scores(job),
    ["Random return", number(random_return)],
    ["Steps a second", compact(steps_per_second)],
    ["Elapsed", duration(secondsElapsed(job))],
    job.state === "running" && ["Time left", duration(secondsLeft(job))],
    ["Device", job.device ? [job.device, " ", h("small", job.backend)] : NOTHING],
  ]);
}
