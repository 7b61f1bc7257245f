// The workers, what they run, the projects that share them, and the work that waits.

import { get } from "../api/client.js";
import { poll } from "../api/poll.js";
import { h, patch } from "../base/dom.js";
import { duration, plural, rough, secondsSince, whole } from "../base/format.js";
import { setTitle } from "../base/router.js";
import {
  evaluationHref,
  figures,
  jobHeadline,
  jobHref,
  jobProgress,
  pageHead,
  section,
  tags,
  when,
} from "../widgets/facts.js";
import { empty, loading, prose, refusal } from "../widgets/notices.js";
import { table } from "../widgets/table.js";
import { episodesProgress, evaluationHeadline, evaluationTags } from "./evaluations/facts.js";
import { loadProjects, projectsSection } from "./projects.js";

const QUEUE_COLUMNS = [
  { title: "#", kind: "rank", cell: ({ place }) => whole(place) },
  { title: "Job or evaluation", kind: "main", cell: ({ headline }) => headline },
  { title: "Why it waits", kind: "prose", cell: (job) => prose(job.waiting_reason ?? "") },
  {
    title: "Priority",
    kind: "number optional",
    cell: (job) => whole(job.capped_priority ?? job.spec.priority ?? 0),
  },
  { title: "Submitted", kind: "number optional age", cell: (job) => when(job.created_at) },
];

const STATUS_NOTES = {
  dedicated: "It runs only the jobs of the command that started it.",
  resting: "It takes no job for now: it is stopping, or resting after a fault.",
  silent: "It is not answering, and is not counted. Unless it returns, its jobs will be retried.",
};

export function workersView(route) {
  setTitle("Workers");
  const body = h("div.stack", loading("workers"));

  async function refresh(signal) {
    const [{ workers }, queue, running, playing, projects] = await Promise.all([
      get("v1/workers", {}, signal),
      get("v1/queue", {}, signal),
      get("v1/jobs", { state: "running", page_size: 200 }, signal),
      get("v1/evaluations", { state: "running", page_size: 100 }, signal),
      loadProjects(route, signal),
    ]);
    const work = new Map([...running.jobs, ...playing.evaluations].map((each) => [each.id, each]));
    patch(
      body,
      totals(workers, queue),
      workerCards(workers, work),
      projectsSection(route, projects, refreshNow),
      section("Queue", queueTable(queue)),
    );
  }

  const refreshNow = poll(route.signal, refresh, {
    onRefusal: (error) => patch(body, refusal(error)),
  });
  route.watch(["hours", "projects"], refreshNow);
  return [pageHead("Workers"), body];
}

function totals(workers, queue) {
  const answering = workers.filter(({ status }) => status !== "silent");
  const silent = workers.length - answering.length;
  const sum = (field) => whole(answering.reduce((total, worker) => total + worker[field], 0));
  const aside = (count, text) => count > 0 && [" ", h("small", text)];
  const others = queue.total_length - queue.length;
  return figures([
    ["Workers", [whole(answering.length), aside(silent, `and ${whole(silent)} not answering`)]],
    ["Slots in use", `${sum("slots_in_use")} of ${sum("slots")}`],
    ["CPUs in use", `${sum("cpus_in_use")} of ${sum("cpus")}`],
    ["GPUs", sum("gpus")],
    ["Queued", [whole(queue.total_length), aside(others, `(${whole(others)} of other projects)`)]],
  ]);
}

function workerCards(workers, work) {
  if (!workers.length) {
    return empty(
      "No worker is running",
      "Start one with `rlyard worker`, or use `rlyard serve`, which includes one.",
    );
  }
  return h(
    "div.cards",
    workers.map((worker) => workerCard(worker, work)),
  );
}

function workerCard(worker, work) {
  const { name, status, slots, slots_in_use, cpus, gpus, version, job_ids, evaluation_ids } =
    worker;
  const unnamed = slots_in_use - job_ids.length - evaluation_ids.length;
  const facts = [
    `${worker.cpus_in_use} of ${plural(cpus, "CPU")}`,
    worker.memory_gb &&
      `${rough(worker.memory_gb_in_use)} of ${rough(worker.memory_gb)} GB reserved`,
    gpus > 0 && plural(gpus, "GPU"),
    `rlyard ${version}`,
    status !== "silent" && `up ${duration(secondsSince(worker.started_at))}`,
    `last seen ${duration(secondsSince(worker.seen_at))} ago`,
  ];
  const offers = { Tags: worker.tags, Secrets: worker.secrets, Extras: worker.extras };
  const note = STATUS_NOTES[status];
  return h(
    "article.card.worker",
    { "data-key": worker.id },
    h(
      "div.heading",
      h("h2", name),
      h("span.latest", `${slots_in_use} of ${plural(slots, "slot")}`),
    ),
    h("div.details", facts.filter(Boolean).join(" · ")),
    Object.entries(offers).map(
      ([title, names]) => names.length > 0 && h("div.details", `${title}: ${names.join(", ")}`),
    ),
    note && h(status === "dedicated" ? "p.hint" : "p.problem", note),
    h(
      "ul",
      job_ids.map((id) => runningJob(id, work.get(id))),
      evaluation_ids.map((id) => runningEvaluation(id, work.get(id))),
      unnamed > 0 && h("li.hint", `${plural(unnamed, "job")} of other projects`),
      !slots_in_use && status !== "silent" && h("li.hint", "Idle"),
    ),
  );
}

function runningJob(id, job) {
  const content = job ? [jobHeadline(job), jobProgress(job)] : h("a", { href: jobHref(id) }, id);
  return h("li", { "data-key": id }, content);
}

const kindTag = () => h("span.tag", "evaluation");

function runningEvaluation(id, evaluation) {
  const content = evaluation
    ? [evaluationHeadline(evaluation, kindTag()), episodesProgress(evaluation)]
    : h("a", { href: evaluationHref(id) }, id);
  return h("li", { "data-key": id }, content);
}

function queueRows({ jobs, positions, evaluations, evaluation_positions }) {
  const rows = (all, places, headlineOf) =>
    all.map((each, index) => ({ ...each, place: places[index], headline: headlineOf(each) }));
  return [
    ...rows(jobs, positions, (job) => jobHeadline(job, tags(job))),
    ...rows(evaluations, evaluation_positions, (each) =>
      evaluationHeadline(each, kindTag(), evaluationTags(each)),
    ),
  ].sort((a, b) => a.place - b.place);
}

function queueTable(queue) {
  const { length, total_length } = queue;
  if (!length) return h("p.hint", `No job ${total_length ? "of this project " : ""}is waiting.`);
  const rows = queueRows(queue);
  const rest = length - rows.length;
  return [
    table("Queue", QUEUE_COLUMNS, rows),
    rest > 0 &&
      h(
        "p.hint",
        h("a", { href: "#/jobs?state=queued" }, `${whole(rest)} more`),
        " wait behind these.",
      ),
  ];
}
