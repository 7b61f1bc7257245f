// One metric of an evaluation: a row for each policy, and a column for each scenario.

import { isActive } from "../../api/job.js";
import { h } from "../../base/dom.js";
import { interval, number, plural, signed } from "../../base/format.js";
import { inline } from "../../base/yaml.js";
import { jobHref, policyHref } from "../../widgets/facts.js";
import { icon } from "../../widgets/icons.js";
import { fault } from "../../widgets/notices.js";
import { tableFrame } from "../../widgets/table.js";
import { byCell, endsOf } from "./facts.js";
import { intervalBar, scaleOf } from "./intervals.js";
import { verdictBadge } from "./verdicts.js";

export function grid(evaluation, metric) {
  const { policies, scenarios, spec } = evaluation;
  const cell = cells(evaluation, metric);
  const head = scenarios.map((name) => scenarioHead(name, spec.scenarios?.[name]));
  const rows = policies.map((player) =>
    h(
      "tr",
      { "data-key": player.name, class: isBaseline(evaluation, player.name) && "baseline" },
      playerHead(evaluation, player),
      scenarios.map((scenario) => h("td", cell(player.name, scenario))),
    ),
  );
  return tableFrame("Policies by scenario", "grid", [
    h("thead", h("tr", h("th", { scope: "col" }, "Policy"), head)),
    h("tbody", rows),
  ]);
}

const isBaseline = ({ policies, baseline }, name) => policies.length > 1 && name === baseline;

function scenarioHead(name, scenario) {
  const settings = Object.values(scenario ?? {})
    .flatMap((block) => Object.entries(block ?? {}))
    .map(([key, value]) => `${key}: ${inline(value)}`)
    .join(", ");
  return h("th", { scope: "col" }, h("b", name), h("p.cause", { title: settings }, settings));
}

function playerHead(evaluation, player) {
  const settings = evaluation.spec.policies[player.name];
  return h(
    "th",
    { scope: "row" },
    h("b", player.name),
    h("div.details.origin", origin(player, settings)),
    settings.deterministic === false && h("div.details", "sampling its actions"),
    isBaseline(evaluation, player.name) && h("span.tag", "baseline"),
  );
}

function origin({ kind, project, job_id, checkpoint_id, version, entry_point }, settings) {
  if (kind === "random") return "random actions";
  if (kind === "entry_point") return h("code", { title: entry_point }, entry_point);
  if (kind === "job") {
    return h("a", { href: jobHref(job_id), title: `Checkpoint ${checkpoint_id}` }, job_id);
  }
  const [name, number] = version.split("@");
  const asked = settings.policy !== version && `Asked for as ${settings.policy}`;
  return h("a", { href: policyHref({ name, project }, number), title: asked }, version);
}

/** `(policy, scenario) => content` */
function cells(evaluation, metric) {
  const ofMetric = (rows) => rows.filter((row) => row.metric === metric);
  const results = ofMetric(evaluation.results);
  const [resultAt, differenceAt] = [results, ofMetric(evaluation.differences)].map(byCell);
  const [failureAt, anyResultAt] = [evaluation.failures, evaluation.results].map(byCell);
  const columns = Map.groupBy(results, ({ scenario }) => scenario);
  return (policy, scenario) => {
    const [result, failure] = [resultAt(policy, scenario), failureAt(policy, scenario)];
    if (failure) return failed(failure.error);
    if (!result) return h("p.hint", whyBlank(evaluation, anyResultAt(policy, scenario)));
    const baseline = evaluation.policies.length > 1 && resultAt(evaluation.baseline, scenario);
    const isPartial = result.episodes < evaluation.spec.episodes;
    return [
      h("p.estimate", h("b", number(result.mean)), " ", h("span", interval(endsOf(result)))),
      intervalBar(result, baseline, scaleOf(columns.get(scenario))),
      h(
        "p.tail",
        tenths(result),
        isPartial && ` · of ${plural(result.episodes, "episode")}`,
      ),
      compared(differenceAt(policy, scenario)),
    ];
  };
}

/** Of most figures, it is not known which end is the worse. */
function tenths({ worst_tenth, lowest_tenth, highest_tenth }) {
  if (worst_tenth !== null) return `Worst tenth ${number(worst_tenth)}`;
  return `Lowest tenth ${number(lowest_tenth)}, highest ${number(highest_tenth)}`;
}

function whyBlank(evaluation, hasPlayed) {
  if (hasPlayed) return "No episode gave this figure.";
  return isActive(evaluation) ? "Still to come" : "Not played";
}

/** The badge of a real difference has its size. */
function compared(difference) {
  if (!difference) return null;
  const { verdict, mean } = difference;
  const ends = endsOf(difference) && interval(endsOf(difference), signed);
  const text = verdict === "unclear" ? [signed(mean), ends && ` (${ends})`] : ends;
  const title = "Its difference from the baseline, with the 95% interval";
  return h(
    "p.compared",
    verdictBadge(difference),
    " ",
    verdict !== "same" && h("span", { title }, text),
  );
}

function failed(error) {
  return h(
    "div.fault",
    h("p.problem", icon("failed"), "Failed ", h("code", error.code)),
    fault(error),
  );
}
