// The audit log: every change, and who made it.

import { get } from "../../api/client.js";
import { poll } from "../../api/poll.js";
import { h, patch } from "../../base/dom.js";
import { link, setTitle } from "../../base/router.js";
import { pageHead } from "../../widgets/facts.js";
import { empty, loading, refusal } from "../../widgets/notices.js";
import { pageAt, uncountedPager } from "../../widgets/pager.js";
import { table } from "../../widgets/table.js";
import { entryColumns } from "./columns.js";
import { FILTERS, filterBar } from "./filters.js";

const PAGE_SIZE = 50;

export function auditView(route) {
  setTitle("Audit log");
  const body = h("div.stack", loading("the audit log"));

  async function refresh(signal) {
    const filters = Object.fromEntries(FILTERS.map((name) => [name, route.query.get(name)]));
    const page = await get("v1/audit", { ...filters, ...pageAt(route, PAGE_SIZE) }, signal);
    const { entries } = page;
    patch(
      body,
      entries.length
        ? table("Audit log", entryColumns(route), entries, { look: "audit" })
        : whyEmpty(route),
      uncountedPager(route, page, "entries"),
    );
  }

  route.watch(
    [...FILTERS, "page"],
    poll(route.signal, refresh, { seconds: 5, onRefusal: (error) => patch(body, refusal(error)) }),
  );
  return [pageHead("Audit log"), filterBar(route), body];
}

function whyEmpty(route) {
  if (!route.query.size) return empty("No changes yet", "Each will be here, with who made it.");
  const clear = h("a.button", { href: link(route.path) }, "Clear the filters");
  return empty("No entry matches", "Each box needs its name or id in full.", clear);
}
