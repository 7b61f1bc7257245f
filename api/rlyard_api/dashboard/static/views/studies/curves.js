// A study's scores: the mean over seeds, inside its interval.

import { get, studyPath } from "../../api/client.js";
import { objectiveOf } from "../../api/job.js";
import { h, patch } from "../../base/dom.js";
import { Card } from "../../charts/card.js";
import { OBJECTIVE, RETURNS } from "../../charts/subjects.js";
import { readView, scaleControl, VIEW_PARAMETERS, zoomControl, zoomTo } from "../../charts/view.js";

const MEANING = "The line is the mean over seeds, and the band is its 95% bootstrap interval.";

export function studyCurves(route, id) {
  let [cards, curves, isPartial] = [null, [], false];
  const reach = () => Math.max(1, ...curves.map((points) => points.at(-1)?.x ?? 0));
  const zoom = (range) => zoomTo(route, range, reach());
  const card = (name) => new Card(name, { meaning: MEANING }, zoom, route.signal);
  const [title, gaps, grid] = [h("h2"), h("p.hint.gaps"), h("div.cards")];
  const controls = h(
    "div.toolbar",
    title,
    h("div.cluster", zoomControl(route), scaleControl(route)),
  );
  const element = h("section", { hidden: true, "data-subject": "Return" }, controls, gaps, grid);

  function draw() {
    const view = readView(route);
    const range = view.zoom ?? [0, reach()];
    element.hidden = !curves.some((points) => points.length);
    curves.forEach((points, index) => {
      const lines = [{ slot: 0, points, isPartial }];
      cards[index].draw(
        lines,
        { ...view, range, axis: "steps", smoothing: 0 },
        JSON.stringify([view, range, points, isPartial]),
      );
    });
  }

  async function load(study, focus, signal) {
    const names = objectiveOf(study.spec.job) ? [OBJECTIVE, RETURNS[0]] : RETURNS;
    if (!cards) {
      cards = names.map(card);
      grid.append(...cards.map((each) => each.element));
    }
    const fetchCurve = (metric) =>
      get(studyPath(id, "/curve"), { metric, trial: focus.trial }, signal);
    curves = (await Promise.all(names.map(fetchCurve))).map(toPoints);
    const lost = focus.runs.filter((run) => run.job_deleted).map((run) => run.seed);
    isPartial = lost.length > 0;
    patch(title, focus.title);
    patch(gaps, isPartial && whyPartial(lost));
    draw();
  }

  route.watch(VIEW_PARAMETERS, draw);
  return { element, load };
}

function whyPartial(seeds) {
  const names = seeds.map((seed) => `seed ${seed}`).join(", ");
  return `A deleted job keeps its score but not its curves, so these leave out ${names}.`;
}

function toPoints({ steps, mean, low, high, seed_counts }) {
  return steps.map((x, index) => ({
    x,
    value: Number(mean[index]),
    low: Number(low[index]),
    high: Number(high[index]),
    last: Number(mean[index]),
    seeds: seed_counts[index],
  }));
}
