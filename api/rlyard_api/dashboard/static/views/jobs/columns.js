import { objectiveOf, secondsLeft, titleOf } from "../../api/job.js";
import { h } from "../../base/dom.js";
import { compact, duration, number } from "../../base/format.js";
import { sparkline } from "../../charts/sparkline.js";
import { badge, jobHeadline, jobProgress, objectiveNote, tags, when } from "../../widgets/facts.js";
import { prose } from "../../widgets/notices.js";
import { unseen } from "../../widgets/table.js";

export function jobColumns({ jobs, chosen, choose, previews }) {
  const checkbox = (job) =>
    h("input", {
      type: "checkbox",
      checked: chosen.includes(job.id),
      "aria-label": `Select ${titleOf(job)}`,
      onchange: ({ target }) => choose(job.id, target.checked),
    });
  return [
    { title: unseen("Select"), kind: "pick", cell: checkbox },
    { title: "Job", kind: "main", cell: (job) => jobHeadline(job, tags(job)) },
    { title: "State", kind: "state", cell: (job) => badge(job.state) },
    {
      title: "Progress",
      kind: "how-far",
      cell: progressOrCause,
      span: (job) => (causeOf(job) ? 3 : 1),
    },
    {
      title: "Steps/s",
      kind: "number speed",
      cell: (job) => compact(job.summary.steps_per_second),
    },
    { title: "Time left", kind: "number left", cell: (job) => duration(secondsLeft(job)) },
    {
      title: jobs.some((job) => objectiveOf(job.spec)) ? "Best score" : "Best return",
      kind: "number best",
      cell: bestScore,
    },
    { title: "Learning curve", kind: "curve", cell: (job) => sparkline(previews.of(job)) },
    { title: "Submitted", kind: "number age", cell: (job) => when(job.created_at) },
  ];
}

const bestScore = ({ spec, summary }) => [
  number(objectiveOf(spec) ? summary.best_objective : summary.best_eval_return),
  objectiveNote(spec),
];

/** Why a job is not moving. It takes the place of its progress, its speed and its time left. */
const causeOf = (job) => job.error?.message ?? job.waiting_reason;

function progressOrCause(job) {
  const cause = causeOf(job);
  return cause ? h("p.cause", { title: cause }, prose(cause)) : jobProgress(job);
}
