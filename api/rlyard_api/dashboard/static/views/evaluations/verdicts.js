// Saying which differences from the baseline are real.

import { h } from "../../base/dom.js";
import { listed, plural, rough, sentenceCase } from "../../base/format.js";
import { icon } from "../../widgets/icons.js";
import { byCell, metricTitle, RETURN } from "./facts.js";

const MOST_NAMED = 5; // Scenarios in one clause. The grid has them all.

/** Only of the return is it known that more is better. */
const OF_RETURN = { higher: "better", lower: "worse" };
const TONES = { better: "succeeded", worse: "failed", higher: "info", lower: "info" };

const isReal = ({ verdict }) => verdict === "higher" || verdict === "lower";
const wordFor = ({ metric, verdict }) => (metric === RETURN && OF_RETURN[verdict]) || verdict;

/** `Better by 1.5`. The icon and the words carry the meaning, and the colour only repeats it. */
export function verdictBadge(difference) {
  const { verdict, mean } = difference;
  const word = wordFor(difference);
  const text = isReal(difference)
    ? `${sentenceCase(word)} by ${rough(Math.abs(mean))}`
    : { same: "The same", unclear: "No clear difference" }[verdict];
  return h("span.badge", { "data-tone": TONES[word] ?? "none" }, icon(verdict), text);
}

/** A paragraph for each policy that has been compared with the baseline. */
export function findings(evaluation, metric) {
  const { policies, scenarios, differences } = evaluation;
  const differenceAt = byCell(differences.filter((each) => each.metric === metric));
  const items = policies.flatMap(({ name }) => {
    const own = scenarios.flatMap((scenario) => differenceAt(name, scenario) ?? []);
    return own.length ? h("li", { "data-key": name }, sentences(evaluation, name, own)) : [];
  });
  return items.length > 0 && h("ul.card.findings", { "aria-label": "Findings" }, items);
}

function sentences({ baseline, scenarios }, policy, differences) {
  const [{ metric }] = differences;
  const groups = Map.groupBy(differences, ({ verdict }) => verdict);
  const where = (verdict) => places(groups.get(verdict), scenarios.length > 1);
  const [us, them] = [policy, baseline].map((name) => h("b", name));
  const real = ["higher", "lower"].filter((verdict) => groups.has(verdict));
  const claim = (verdict, index) => {
    const word = wordFor({ metric, verdict });
    const mark = h("strong", { "data-tone": TONES[word] }, word);
    if (index > 0) return [", and ", mark, where(verdict)];
    const topic = metric !== RETURN && `On ${metricTitle(metric)}, `;
    return [topic, us, " is ", mark, " than ", them, where(verdict)];
  };
  const pair = real.length ? "The two" : [us, " and ", them];
  const said = [
    real.length > 0 && real.map(claim),
    groups.has("unclear") && [pair, " show no clear difference", where("unclear")],
    groups.has("same") && [
      groups.has("unclear") ? "They" : pair,
      " were the same in every episode",
      where("same"),
    ],
  ];
  return said.filter(Boolean).map((sentence) => [sentence, ". "]);
}

/** ` in winter (by 1.5) and summer (by 2)`, or with one scenario in all, ` by 1.5`. */
function places(differences, isNamed) {
  const size = (each) => `by ${rough(Math.abs(each.mean))}`;
  if (!isNamed) return isReal(differences[0]) && `, ${size(differences[0])}`;
  const named = differences
    .slice(0, MOST_NAMED)
    .map((each) => [h("i", each.scenario), isReal(each) && ` (${size(each)})`]);
  const rest = differences.length - named.length;
  return [" in ", listed(rest ? [...named, plural(rest, "more scenario")] : named)];
}
