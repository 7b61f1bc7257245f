// The table of studies.

import { get } from "../../api/client.js";
import { objectiveOf, taskOf } from "../../api/job.js";
import { poll } from "../../api/poll.js";
import { h, patch } from "../../base/dom.js";
import { interval, number } from "../../base/format.js";
import { setTitle } from "../../base/router.js";
import {
  badge,
  headline,
  objectiveNote,
  pageHead,
  studyHref,
  tags,
  when,
} from "../../widgets/facts.js";
import { empty, loading, refusal } from "../../widgets/notices.js";
import { pageQuery, pager } from "../../widgets/pager.js";
import { table } from "../../widgets/table.js";
import { designOf, jobsProgress, studyTitle } from "./facts.js";

const PAGE_SIZE = 25;

const columns = (studies) => [
  { title: "Study", kind: "main", cell: studyHeadline },
  { title: "State", cell: (study) => badge(study.state) },
  { title: "Progress", kind: "how-far optional", cell: jobsProgress },
  {
    title: studies.some(({ spec }) => objectiveOf(spec.job)) ? "Mean score" : "Mean return",
    kind: "number",
    cell: ({ spec, summary }) => [number(summary.mean), objectiveNote(spec.job)],
  },
  {
    title: "95% interval",
    kind: "number optional",
    cell: (study) => interval(study.summary.interval),
  },
  { title: "Submitted", kind: "number optional age", cell: (study) => when(study.created_at) },
];

const ADVICE =
  "A study runs one job on many seeds, or searches for its best settings. See `rlyard study --help`.";

function studyHeadline(study) {
  const task = study.name && h("span", taskOf(study.spec.job));
  return headline(
    studyHref(study.id),
    studyTitle(study),
    task,
    h("span", designOf(study)),
    tags(study),
  );
}

export function studiesView(route) {
  setTitle("Studies");
  const body = h("div.stack", loading("studies"));

  async function refresh(signal) {
    const page = await get("v1/studies", pageQuery(route, PAGE_SIZE), signal);
    const { studies } = page;
    patch(
      body,
      studies.length
        ? table("Studies", columns(studies), studies)
        : empty("No studies yet", ADVICE),
      pager(route, page, PAGE_SIZE, "study", "studies"),
    );
  }

  route.watch(
    ["page"],
    poll(route.signal, refresh, { onRefusal: (error) => patch(body, refusal(error)) }),
  );
  return [pageHead("Studies"), body];
}
