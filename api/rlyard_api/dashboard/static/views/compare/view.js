// Several jobs on the same charts, with the settings that differ.

import { get, jobPath, unlessGone } from "../../api/client.js";
import { titleOf } from "../../api/job.js";
import { poll } from "../../api/poll.js";
import { h, patch } from "../../base/dom.js";
import { setTitle } from "../../base/router.js";
import { Board } from "../../charts/board.js";
import { MOST_LINES } from "../../charts/palette.js";
import { pageHead } from "../../widgets/facts.js";
import { empty, loading, notice, refusal } from "../../widgets/notices.js";
import { jobPicker } from "./picker.js";
import { sideBySide } from "./table.js";

export function compareView(route) {
  setTitle("Compare");
  const top = h("div.stack", loading("the jobs"));
  const board = new Board(route, route.signal);
  const charts = h("div", { hidden: true }, board.element);
  const ids = () => [...new Set(route.query.getAll("job"))].slice(0, MOST_LINES);
  const setIds = (job) => route.set({ job }, { undoable: true });
  const drop = (unwanted) => setIds(ids().filter((id) => !unwanted.includes(id)));
  const missing = new Set();

  async function find(id, signal) {
    const job = !missing.has(id) && (await get(jobPath(id), {}, signal).catch(unlessGone));
    if (!job) missing.add(id);
    return job || [];
  }

  async function refresh(signal) {
    const runs = toRuns((await Promise.all(ids().map((id) => find(id, signal)))).flat());
    const lost = ids().filter((id) => missing.has(id));
    patch(
      top,
      lost.length > 0 && missingNotice(lost, drop),
      runs.length ? sideBySide(runs, drop) : nothingChosen(),
    );
    charts.hidden = !runs.length;
    board.show(runs);
  }

  route.watch(
    ["job"],
    poll(route.signal, refresh, { onRefusal: (error) => patch(top, refusal(error)) }),
  );
  return [pageHead("Compare", { actions: jobPicker(route, ids, setIds) }), top, charts];
}

/** Jobs with the same title are told apart by the ends of their ids. */
function toRuns(jobs) {
  const namesakes = Map.groupBy(jobs, titleOf);
  return jobs.map((job, slot) => {
    const title = titleOf(job);
    return {
      job,
      slot,
      name: namesakes.get(title).length > 1 ? `${title} …${job.id.slice(-4)}` : title,
    };
  });
}

function missingNotice(ids, drop) {
  const remove = h("button.button", { onclick: () => drop(ids) }, "Remove from the comparison");
  return notice(
    "info",
    "Not found",
    h("p", `${ids.join(", ")}: deleted, or in a project that this key cannot see.`),
    remove,
  );
}

function nothingChosen() {
  return empty(
    "Choose jobs to compare",
    "Add them here, or tick them in the table of jobs.",
    h("a.button", { href: "#/jobs" }, "Go to the jobs"),
  );
}
