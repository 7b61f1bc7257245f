// The table of jobs. It holds one page, so the number of jobs does not matter to it.

import { may } from "../../api/caller.js";
import { get } from "../../api/client.js";
import { poll } from "../../api/poll.js";
import { h, patch } from "../../base/dom.js";
import { link, setTitle } from "../../base/router.js";
import { MOST_LINES } from "../../charts/palette.js";
import { pageHead } from "../../widgets/facts.js";
import { empty, loading, refusal, toast } from "../../widgets/notices.js";
import { pageQuery, pager } from "../../widgets/pager.js";
import { table } from "../../widgets/table.js";
import { jobColumns } from "./columns.js";
import { FILTERS, filterBar, readFilters } from "./filters.js";
import { Previews } from "./previews.js";

const PAGE_SIZE = 50;

export function jobsView(route) {
  setTitle("Jobs");
  const body = h("div.stack", loading("jobs"));
  const selection = h("div.selection");
  const previews = new Previews();
  const chosen = () => route.query.getAll("pick");
  let page;

  function choose(id, isChosen) {
    if (isChosen && chosen().length >= MOST_LINES)
      toast(`At most ${MOST_LINES} jobs can be compared.`);
    else route.set({ pick: isChosen ? [...chosen(), id] : chosen().filter((each) => each !== id) });
    render();
  }

  function render() {
    patch(selection, chosen().length > 0 && selectionBar(route, chosen()));
    if (!page) return;
    const columns = jobColumns({ jobs: page.jobs, chosen: chosen(), choose, previews });
    patch(
      body,
      page.jobs.length ? table("Jobs", columns, page.jobs, { look: "jobs" }) : whyEmpty(route),
      pager(route, page, PAGE_SIZE, "job"),
    );
  }

  async function refresh(signal) {
    page = await get("v1/jobs", { ...readFilters(route), ...pageQuery(route, PAGE_SIZE) }, signal);
    render();
    await previews.update(page.jobs, signal, render);
  }

  const refreshNow = poll(route.signal, refresh, {
    onRefusal: (error) => patch(body, refusal(error)),
  });
  route.watch([...FILTERS, "page"], refreshNow);
  route.watch(["pick"], render);
  return [pageHead("Jobs"), filterBar(route), selection, body];
}

function selectionBar(route, ids) {
  return h(
    "div",
    h("span", `${ids.length} selected`),
    h("button.button", { onclick: () => route.set({ pick: null }) }, "Clear"),
    h("a.button.primary", { href: link("/compare", { job: ids }) }, "Compare selected"),
  );
}

function whyEmpty(route) {
  if ([...FILTERS, "page"].some((name) => route.query.has(name))) {
    const clear = h(
      "a.button",
      { href: link("/jobs", { pick: route.query.getAll("pick") }) },
      "Clear the filters",
    );
    return empty(
      "No job matches",
      "The boxes for a project and for labels need them in full. In the first, a part is enough.",
      clear,
    );
  }
  if (!may("write")) return empty("No jobs yet", "This key can read jobs, but not start them.");
  return empty(
    "No jobs yet",
    "Start one here, or from a terminal with `rlyard run --env CartPole-v1`.",
    h("a.button.primary", { href: "#/new" }, "Start a job"),
  );
}
