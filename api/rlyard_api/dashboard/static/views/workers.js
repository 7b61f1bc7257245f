// The workers, what they run, and the jobs that wait for them.

import { get } from "../api/client.js";
import { poll } from "../api/poll.js";
import { h, patch } from "../base/dom.js";
import { duration, plural, secondsSince, whole } from "../base/format.js";
import { setTitle } from "../base/router.js";
import {
  figures,
  jobHeadline,
  jobHref,
  pageHead,
  progress,
  section,
  tags,
  when,
} from "../widgets/facts.js";
import { empty, loading, prose, refusal } from "../widgets/notices.js";
import { table } from "../widgets/table.js";

const QUEUE_COLUMNS = [
  { title: "#", kind: "rank", cell: ({ place }) => place },
  { title: "Job", kind: "main", cell: (job) => jobHeadline(job, tags(job)) },
  { title: "Why it waits", kind: "prose", cell: (job) => prose(job.waiting_reason ?? "") },
  { title: "Priority", kind: "number optional", cell: (job) => whole(job.spec.priority ?? 0) },
  { title: "Submitted", kind: "number optional age", cell: (job) => when(job.created_at) },
];

export function workersView(route) {
  setTitle("Workers");
  const body = h("div.stack", loading("workers"));

  async function refresh(signal) {
    const [{ workers }, queue, running] = await Promise.all([
      get("v1/workers", {}, signal),
      get("v1/queue", {}, signal),
      get("v1/jobs", { state: "running", page_size: 200 }, signal),
    ]);
    const jobs = new Map(running.jobs.map((job) => [job.id, job]));
    patch(
      body,
      totals(workers, queue),
      workerCards(workers, jobs),
      section("Queue", queueTable(queue)),
    );
  }

  poll(route.signal, refresh, { onRefusal: (error) => patch(body, refusal(error)) });
  return [pageHead("Workers"), body];
}

function totals(workers, queue) {
  const sum = (count) => whole(workers.reduce((total, worker) => total + count(worker), 0));
  return figures([
    ["Workers", whole(workers.length)],
    [
      "Slots in use",
      `${sum((worker) => worker.job_ids.length)} of ${sum((worker) => worker.slots)}`,
    ],
    ["CPUs", sum((worker) => worker.cpus)],
    ["GPUs", sum((worker) => worker.gpus)],
    ["Queued jobs", whole(queue.length)],
  ]);
}

function workerCards(workers, jobs) {
  if (!workers.length) {
    return empty(
      "No worker is running",
      "Start one with `rlyard worker`, or use `rlyard serve`, which includes one.",
    );
  }
  return h(
    "div.cards",
    workers.map((worker) => workerCard(worker, jobs)),
  );
}

function workerCard(worker, jobs) {
  const { name, slots, cpus, gpus, extras, version, job_ids } = worker;
  const facts = [
    plural(cpus, "CPU"),
    gpus > 0 && plural(gpus, "GPU"),
    `rlyard ${version}`,
    `up ${duration(secondsSince(worker.started_at))}`,
  ];
  return h(
    "article.card.worker",
    { "data-key": worker.id },
    h(
      "div.heading",
      h("h2", name),
      h("span.latest", `${job_ids.length} of ${plural(slots, "slot")}`),
    ),
    h("div.details", facts.filter(Boolean).join(" · ")),
    extras.length > 0 && h("div.details", `Extras: ${extras.join(", ")}`),
    h(
      "ul",
      job_ids.length ? job_ids.map((id) => runningJob(id, jobs.get(id))) : h("li.hint", "Idle"),
    ),
  );
}

function runningJob(id, job) {
  const content = job
    ? [jobHeadline(job), progress(job.step, job.total_steps, job.state)]
    : h("a", { href: jobHref(id) }, id);
  return h("li", { "data-key": id }, content);
}

function queueTable({ length, jobs }) {
  if (!length) return h("p.hint", "No job is waiting.");
  const rows = jobs.map((job, index) => ({ ...job, place: index + 1 }));
  const rest = length - jobs.length;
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
