// The compared jobs side by side: how each has done, and how they were set up differently.

import { aimOf, objectiveOf } from "../../api/job.js";
import { h } from "../../base/dom.js";
import { compact, NOTHING, number, plural } from "../../base/format.js";
import { swatch } from "../../charts/palette.js";
import { iconButton } from "../../widgets/buttons.js";
import { badge, jobHref } from "../../widgets/facts.js";
import { elided } from "../../widgets/names.js";
import { tableFrame } from "../../widgets/table.js";
import { differences } from "./differences.js";

const RESULTS = {
  State: (job) => [badge(job.state), h("span.hint", ` at ${compact(job.step)} steps`)],
  "Best return": (job) => number(job.summary.best_eval_return),
  "Last return": (job) => number(job.summary.last_eval_return),
};

function bestObjective({ spec, summary }) {
  const objective = objectiveOf(spec);
  if (!objective) return NOTHING;
  return [number(summary.best_objective), h("span.hint", ` ${aimOf(objective)}`)];
}

/** `drop(ids)` takes jobs out of the comparison. */
export function sideBySide(runs, drop) {
  const jobs = runs.map(({ job }) => job);
  const results = Object.entries(RESULTS).map(([name, cell]) => row(name, jobs.map(cell)));
  if (jobs.some((job) => objectiveOf(job.spec))) {
    results.splice(1, 0, row("Best objective", jobs.map(bestObjective)));
  }
  return tableFrame("Side by side", "side-by-side", [
    h(
      "thead",
      h(
        "tr",
        h("td"),
        runs.map((run) => heading(run, drop)),
      ),
    ),
    h("tbody", results),
    jobs.length > 1 && settings(jobs),
  ]);
}

function heading({ job, name, slot }, drop) {
  const link = h("a", { href: jobHref(job.id) }, elided(name));
  const remove = iconButton("close", `Remove ${name}`, () => drop([job.id]));
  return h("th", { scope: "col" }, h("div.run", swatch(slot), link, remove));
}

function row(name, cells) {
  const breakable = name.split(/(?<=[._])/).map((part) => [part, h("wbr")]);
  return h(
    "tr",
    { "data-key": name },
    h("th", { scope: "row" }, breakable),
    cells.map((cell) => h("td", cell)),
  );
}

function settings(jobs) {
  const { certain, possible } = differences(jobs);
  const group = (kind, caption, rows) =>
    h(
      `tbody.differences.${kind}`,
      h("tr.caption", h("th", { scope: "rowgroup", colspan: jobs.length + 1 }, caption)),
      rows.map(({ name, values }) =>
        row(
          name,
          values.map((value) => value ?? h("span.hint", "not yet known")),
        ),
      ),
    );
  const sameness = jobs.every((job) => job.resolved)
    ? "The settings are the same"
    : "No setting is known to differ";
  const count = certain.length && plural(certain.length, "setting differs", "settings differ");
  return [
    group("certain", count || sameness, certain),
    possible.length > 0 && group("possible", "May differ, once every job has started", possible),
  ];
}
