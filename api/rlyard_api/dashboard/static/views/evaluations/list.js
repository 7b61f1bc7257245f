// The table of evaluations.

import { may } from "../../api/caller.js";
import { get } from "../../api/client.js";
import { poll } from "../../api/poll.js";
import { h, patch } from "../../base/dom.js";
import { setTitle } from "../../base/router.js";
import { badge, pageHead, when } from "../../widgets/facts.js";
import { icon } from "../../widgets/icons.js";
import { empty, loading, prose, refusal } from "../../widgets/notices.js";
import { pageQuery, pager } from "../../widgets/pager.js";
import { nameAndProject } from "../../widgets/search.js";
import { table } from "../../widgets/table.js";
import { episodesProgress, evaluationHeadline, evaluationTags } from "./facts.js";

const PAGE_SIZE = 25;

const COLUMNS = [
  {
    title: "Evaluation",
    kind: "main",
    cell: (each) => evaluationHeadline(each, evaluationTags(each)),
  },
  { title: "State", cell: (each) => badge(each.state) },
  { title: "Episodes", kind: "how-far optional", cell: progressOrCause },
  { title: "Submitted", kind: "number optional age", cell: (each) => when(each.created_at) },
];

const ADVICE =
  "An evaluation plays policies, your own controllers and random actions on the same seeds, " +
  "and says which differences are real. See `rlyard evaluate --help`.";

function progressOrCause(evaluation) {
  const cause = evaluation.error?.message ?? evaluation.waiting_reason;
  return cause ? h("p.cause", { title: cause }, prose(cause)) : episodesProgress(evaluation);
}

export function evaluationsView(route) {
  setTitle("Evaluations");
  const body = h("div.stack", loading("evaluations"));
  const search = nameAndProject(route, "Name, policy, environment, label or id");

  async function refresh(signal) {
    const page = await get(
      "v1/evaluations",
      { ...search.query(), ...pageQuery(route, PAGE_SIZE) },
      signal,
    );
    patch(
      body,
      page.evaluations.length
        ? table("Evaluations", COLUMNS, page.evaluations)
        : search.whyEmpty("evaluation") || empty("No evaluations yet", ADVICE),
      pager(route, page, PAGE_SIZE, "evaluation"),
    );
  }

  const onRefusal = (error) => patch(body, refusal(error));
  route.watch(search.parameters, poll(route.signal, refresh, { onRefusal }));
  const actions =
    may("write") && h("a.button", { href: "#/evaluations/new" }, icon("plus"), "New evaluation");
  return [pageHead("Evaluations", { actions }), search.element, body];
}
