// What follows from an evaluation's fields.

import { envOf } from "../../api/job.js";
import { h } from "../../base/dom.js";
import { plural, whole } from "../../base/format.js";
import { link } from "../../base/router.js";
import { evaluationHref, headline, progress, tags } from "../../widgets/facts.js";

export const RETURN = "return";

/** `new, live against rule` */
export function evaluationTitle({ name, policies, baseline }) {
  const others = policies.map((each) => each.name).filter((each) => each !== baseline);
  return name ?? (others.length ? `${others.join(", ")} against ${baseline}` : baseline);
}

/** `3 policies in 2 scenarios of battery:Battery` */
export function designOf({ policies, scenarios, spec }) {
  const where = scenarios.length > 1 ? `in ${plural(scenarios.length, "scenario")} of` : "on";
  return `${plural(policies.length, "policy", "policies")} ${where} ${envOf(spec)}`;
}

export function evaluationHeadline(evaluation, ...details) {
  const design = h("span", designOf(evaluation));
  return headline(evaluationHref(evaluation.id), evaluationTitle(evaluation), design, details);
}

/** The list has no filter for labels, but its search reads them. */
export const evaluationTags = (evaluation) =>
  tags(evaluation, ({ project, label }) => link("/evaluations", { project, name: label }));

export function episodesProgress({ episodes_played: played, total_episodes: total, state }) {
  return progress(played, total, state, `${whole(played)} / ${whole(total)}`);
}

/** `info/profit` as `profit`, unless that could be taken for the return. */
export const metricTitle = (metric) => metric.replace(/^info\/(?!return$)/, "");

/** The return comes first. */
export const metricsOf = ({ results }) => [
  ...new Set([RETURN, ...results.map(({ metric }) => metric)]),
];

/** `(policy, scenario) => row`, of results, differences or failures. */
export function byCell(rows) {
  const found = new Map(rows.map((row) => [JSON.stringify([row.policy, row.scenario]), row]));
  return (policy, scenario) => found.get(JSON.stringify([policy, scenario]));
}

/** `[low, high]` of a result or a difference, or null if one episode gave it. */
export const endsOf = ({ low, high }) => (low === null ? null : [low, high]);
