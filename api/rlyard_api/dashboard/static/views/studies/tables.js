// A study's trials and seeds.

import { objectiveOf } from "../../api/job.js";
import { h } from "../../base/dom.js";
import { compact, NOTHING, number } from "../../base/format.js";
import { link } from "../../base/router.js";
import { inline } from "../../base/yaml.js";
import { MOST_LINES } from "../../charts/palette.js";
import { badge, jobHref, section } from "../../widgets/facts.js";
import { table } from "../../widgets/table.js";
import { scoreOf } from "./facts.js";

function bias(study) {
  const side = objectiveOf(study.spec.job)?.goal === "min" ? "low" : "high";
  return `The best of many scores is too ${side} on average, so the study reports the winner's ${scoreOf(study)} on fresh seeds.`;
}

export function trialsSection(route, study, trials, focus) {
  const parameter = (path) => ({
    title: h("code", path),
    kind: "setting",
    cell: ({ params }) => setting(params[path]),
  });
  const columns = [
    {
      title: "#",
      kind: "rank",
      cell: (trial) => (trial.score === null ? NOTHING : trials.indexOf(trial) + 1),
    },
    { title: "Trial", cell: (trial) => trialLink(route, trial, study, focus) },
    { title: "Score", kind: "number", cell: (trial) => h("b", number(trial.score)) },
    ...Object.keys(study.spec.search).map(parameter),
    { title: "State", kind: "outcome", cell: (trial) => outcome(trial.state, trial.reason) },
  ];
  const back = route.query.has("trial") && study.runs.length > 0;
  return section(
    "Trials",
    table("Trials", columns, trials, { key: (trial) => trial.number }),
    h(
      "p.hint",
      bias(study),
      " ",
      back && h("a", { href: route.link({ trial: null }) }, "Show those"),
    ),
  );
}

const outcome = (state, why) =>
  h("div.cluster", badge(state), why && h("p.cause", { title: why }, why));

/** In full, unless it has all the digits of a sampled number. */
function setting(value) {
  const text = inline(value);
  const isLong = typeof value === "number" && !Number.isInteger(value) && text.length > 12;
  return isLong ? h("span", { title: text }, `≈${number(value)}`) : text;
}

const hasJob = (run) => run.job_id && !run.job_deleted;

function seedLink(run) {
  const title = `Seed ${run.seed}`;
  if (hasJob(run)) return h("a", { href: jobHref(run.job_id) }, title);
  return [title, run.job_deleted && h("span.hint", " (job deleted)")];
}

function trialLink(route, { number: trial }, study, focus) {
  const attributes = {
    href: route.link({ trial }),
    "aria-current": trial === focus.trial && "true",
    onclick: () => scrollTo(0, 0),
  };
  return h(
    "div.cluster",
    h("a", attributes, `Trial ${trial}`),
    trial === study.best?.number && h("span.tag", "best"),
  );
}

const seedColumns = (study) => [
  { title: "Seed", cell: seedLink },
  { title: `Last ${scoreOf(study)}`, kind: "number", cell: (run) => h("b", number(run.score)) },
  { title: "Steps", kind: "number optional", cell: (run) => compact(run.step) },
  { title: "State", kind: "outcome", cell: (run) => outcome(run.state, run.error?.message) },
];

export function seedsSection(study, { runs, trial }) {
  const ids = runs.filter(hasJob).map((run) => run.job_id);
  const which = ids.length > MOST_LINES ? `the first ${MOST_LINES}` : ids.length;
  const overlay = h(
    "a",
    { href: link("/compare", { job: ids.slice(0, MOST_LINES) }) },
    `Compare ${which} seeds, metric by metric`,
  );
  return (
    runs.length > 0 &&
    section(
      trial === undefined ? "Seeds" : `Seeds of trial ${trial}`,
      table("Seeds", seedColumns(study), runs, { key: (run) => run.seed }),
      ids.length > 1 && h("p.hint", overlay),
    )
  );
}
