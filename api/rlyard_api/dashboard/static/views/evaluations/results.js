// The tab of an evaluation's figures, for the metric that the URL names.

import { h, patch } from "../../base/dom.js";
import { plural } from "../../base/format.js";
import { toggle, toggleGroup } from "../../widgets/buttons.js";
import { metricsOf, metricTitle, RETURN } from "./facts.js";
import { grid } from "./grid.js";
import { findings } from "./verdicts.js";

const PAIRING =
  "The upright line is the baseline's mean. A difference is taken episode by episode, on the same " +
  "seeds, so it may be real though two bars overlap. It counts as real if its own 95% interval " +
  "leaves out 0, which luck alone does about once in twenty.";

export function resultsTab({ route, signal }) {
  const element = h("div.stack");
  let evaluation;

  function render() {
    if (!evaluation) return;
    const metrics = metricsOf(evaluation);
    const metric = metrics.find((each) => each === route.query.get("metric")) ?? RETURN;
    patch(
      element,
      metrics.length > 1 && metricChoice(route, metrics, metric),
      findings(evaluation, metric),
      grid(evaluation, metric),
      evaluation.results.length > 0 && legend(evaluation),
    );
  }

  function show(latest) {
    evaluation = latest;
    render();
  }

  route.watch(["metric"], render, signal);
  return { element, show };
}

function metricChoice(route, metrics, chosen) {
  const choice = (metric) =>
    toggle(metricTitle(metric), metric === chosen, () => route.set({ metric }));
  return h("div.cluster", h("span.hint", "Metric"), toggleGroup("Metric", metrics.map(choice)));
}

function legend({ spec, policies }) {
  const means = `Each cell has the mean of ${plural(spec.episodes, "episode")} and its 95% interval, drawn on one scale for each scenario. `;
  return h("p.hint.footnote", means, policies.length > 1 && PAIRING);
}
