// The compared jobs side by side: how each has done, and how they were set up differently.

import { h } from "../../base/dom.js";
import { compact, number, plural } from "../../base/format.js";
import { swatch } from "../../charts/palette.js";
import { iconButton } from "../../widgets/buttons.js";
import { badge, jobHref } from "../../widgets/facts.js";
import { tableFrame } from "../../widgets/table.js";
import { differences } from "./differences.js";

const RESULTS = {
  State: (job) => [badge(job.state), h("span.hint", ` at ${compact(job.step)} steps`)],
  "Best return": (job) => number(job.summary.best_eval_return),
  "Last return": (job) => number(job.summary.last_eval_return),
};

/** `drop(ids)` takes jobs out of the comparison. */
export function sideBySide(runs, drop) {
  const jobs = runs.map(({ job }) => job);
  const results = Object.entries(RESULTS).map(([name, cell]) => row(name, jobs.map(cell)));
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
  const link = h("a", { href: jobHref(job.id), title: name }, name);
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
  const found = differences(jobs);
  const caption = found.length
    ? plural(found.length, "setting differs", "settings differ")
    : "The settings are the same";
  return h(
    "tbody.differences",
    h("tr.caption", h("th", { scope: "rowgroup", colspan: jobs.length + 1 }, caption)),
    found.map(({ name, values }) => row(name, values)),
  );
}
