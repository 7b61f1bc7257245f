// Small pieces that describe a job, a study or an evaluation, wherever it appears.

import {
  aimOf,
  isOpenEnded,
  jobTask,
  metStopRule,
  objectiveOf,
  secondsLeft,
  titleOf,
} from "../api/job.js";
import { h } from "../base/dom.js";
import { ago, compact, dateAndTime, sentenceCase } from "../base/format.js";
import { link } from "../base/router.js";
import { icon } from "./icons.js";
import { elided } from "./names.js";

/** The icon and the word carry the meaning, and the colour only repeats it. */
export const badge = (state) =>
  h("span.badge", { "data-tone": state }, icon(state), sentenceCase(state));

export const jobHref = (id, parameters) => link(`/jobs/${encodeURIComponent(id)}`, parameters);
export const studyHref = (id) => link(`/studies/${encodeURIComponent(id)}`);
export const evaluationHref = (id, parameters) =>
  link(`/evaluations/${encodeURIComponent(id)}`, parameters);
export const policyHref = ({ name, project }, version) =>
  link(`/policies/${encodeURIComponent(name)}`, { project, version });

/** A link, with a quieter line under it. */
export function headline(href, title, ...details) {
  return h("div.headline", h("a", { href }, elided(title)), h("div.details", details));
}

export function jobHeadline(job, ...details) {
  const subtitle = job.name ? h("span", jobTask(job)) : h("span.id", job.id);
  return headline(jobHref(job.id), titleOf(job), subtitle, details);
}

/** The project and the labels, each a link to the jobs that share it, or else to `hrefOf(filter)`. */
export function tags({ project, labels = {} }, hrefOf = (filter) => link("/jobs", filter)) {
  const tag = (text, filter) => h("a.tag", { href: hrefOf(filter), title: text }, text);
  const pairs = Object.entries(labels).map((pair) => pair.join("="));
  return [
    project !== "default" && tag(project, { project }),
    pairs.map((label) => tag(label, { label })),
  ];
}

/** Goes under a score that is not a return, in a table where others are. */
export function objectiveNote(spec) {
  const objective = objectiveOf(spec);
  return objective && h("small.unit", { title: aimOf(objective) }, objective.key);
}

/** A job's last rollout may take it a little past its total. */
const stepsOf = (done, total) =>
  total ? `${compact(Math.min(done, total))} / ${compact(total)}` : compact(done);

export function progress(done, total, state, text = stepsOf(done, total)) {
  const bar = h("progress", { value: total ? done : 0, max: total || 1, "aria-label": "Progress" });
  return h("div.progress", { "data-tone": state }, h("span", text), bar);
}

export function jobProgress(job) {
  const { step, total_steps, state } = job;
  const why = metStopRule(job) && h("small", " · stop rule");
  if (!isOpenEnded(job))
    return progress(step, total_steps, state, [stepsOf(step, total_steps), why]);
  const left = state === "succeeded" ? 0 : secondsLeft(job);
  const expected = left === null ? null : step + left * job.summary.steps_per_second;
  return progress(step, expected, state, [compact(step), why]);
}

/** A service with no keys knows no names. */
export const submitter = ({ created_by }) => created_by && h("span", `Submitted by ${created_by}`);

export const when = (time) => h("time", { datetime: time, title: dateAndTime(time) }, ago(time));

/** A row of headline figures, each `[name, value]`. */
export function figures(pairs) {
  const entries = pairs
    .filter(Boolean)
    .map(([name, value]) => h("div", h("dt", name), h("dd", value)));
  return h("dl.figures", entries);
}

export function pageHead(title, { beside, below, actions } = {}) {
  return h(
    "div.page-head",
    { "data-key": "head" },
    h("div", h("div.title", h("h1", title), beside), below && h("div.details", below)),
    actions && h("div.actions", actions),
  );
}

export const section = (title, ...body) =>
  h("section", { "data-key": title }, h("h2", title), body);
