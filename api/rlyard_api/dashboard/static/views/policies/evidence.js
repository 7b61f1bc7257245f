// What evaluations have shown of a version.

import { h } from "../../base/dom.js";
import { interval, number } from "../../base/format.js";
import { evaluationHref, when } from "../../widgets/facts.js";
import { table } from "../../widgets/table.js";
import { byCell, endsOf, RETURN } from "../evaluations/facts.js";
import { verdictBadge } from "../evaluations/verdicts.js";

const MOST_SCENARIOS = 6; // Of one evaluation, whose own page has the rest.

export function evidence({ evaluations }) {
  if (!evaluations.length) return h("p.hint", "No evaluation has played this version to its end.");
  return evaluations.map(returnsIn);
}

function returnsIn({ id, name, finished_at, policy, baseline, results, differences, failures }) {
  const ofReturn = (rows) => rows.filter(({ metric }) => metric === RETURN);
  const [returns, differenceAt] = [ofReturn(results), byCell(ofReturn(differences))];
  const compared = ({ scenario }) => {
    const difference = differenceAt(policy, scenario);
    if (difference) return verdictBadge(difference);
    return h("span.hint", policy === baseline ? "It is the baseline" : "Not compared");
  };
  const columns = [
    { title: "Scenario", kind: "scenario", cell: (each) => each.scenario },
    { title: "Return", kind: "number", cell: (each) => h("b", number(each.mean)) },
    { title: "95% interval", kind: "number optional", cell: (each) => interval(endsOf(each)) },
    { title: "Worst tenth", kind: "number optional", cell: (each) => number(each.worst_tenth) },
    { title: `Against ${baseline}`, kind: "against", cell: compared },
  ];
  const shown = returns.slice(0, MOST_SCENARIOS);
  const cut =
    shown.length < returns.length && `, the first ${shown.length} of ${returns.length} scenarios`;
  return h(
    "div.evidence",
    { "data-key": id },
    h(
      "p",
      h("a", { href: evaluationHref(id) }, name ?? id),
      " ",
      h("span.hint", "· ", when(finished_at), cut),
    ),
    shown.length > 0 &&
      table(`Returns in ${name ?? id}`, columns, shown, { key: (each) => each.scenario }),
    failures.length > 0 &&
      h("p.problem", `It failed in ${failures.map((each) => each.scenario).join(", ")}.`),
  );
}
