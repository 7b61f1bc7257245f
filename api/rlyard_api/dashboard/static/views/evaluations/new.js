// A new evaluation, from a file that is filled in to start with. The service does all the checking.

import { get } from "../../api/client.js";
import { draftView } from "../new/page.js";
import { fileOf, starterFile } from "./files.js";

const EVALUATION = {
  noun: "evaluation",
  collection: "evaluations",
  command: "evaluate",
  example: "policies:\n  trained: {job: job_abc}\n  chance: random\n",
  advice:
    "Every policy plays every scenario, on the same seeds. " +
    "The environment is the first trained policy's, unless the file names one.",
};

export function newEvaluationView(route) {
  return draftView(route, EVALUATION, async (signal) => {
    if (route.query.has("yaml")) return;
    const id = route.query.get("clone");
    route.replace({ yaml: await (id ? fileOf(id, signal) : fileForNewestJob(signal)) });
  });
}

async function fileForNewestJob(signal) {
  const { jobs } = await get("v1/jobs", { state: "succeeded", page_size: 1 }, signal);
  return jobs.length
    ? starterFile({ trained: { job: jobs[0].id, checkpoint: "best" } })
    : starterFile({}, { env: "CartPole-v1" });
}
