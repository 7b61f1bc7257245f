// A new job, from the form or a pasted file. The service does all the checking.

import { schemas } from "../../api/catalog.js";
import { jobPath, readExactly, request, studyPath } from "../../api/client.js";
import { specToClone } from "../../api/job.js";
import { toTexts } from "./fields.js";
import { draftView } from "./page.js";

const JOB = {
  noun: "job",
  collection: "jobs",
  command: "submit",
  example: "env: Pendulum-v1\nstop: {seconds: 20}\n",
};

export function newJobView(route) {
  return draftView(route, JOB, async (signal) => {
    const [known, model] = await Promise.all([schemas(signal), findModel(route, signal)]);
    if (model) route.replace(toTexts(model, known));
    return known;
  });
}

/** The spec that a link asks to start from: another job's, or the winner's of a study. */
async function findModel({ query }, signal) {
  const options = { signal, read: readExactly };
  if (query.get("winner"))
    return (await request(studyPath(query.get("winner")), options)).best?.job;
  if (!query.get("clone")) return null;
  const job = await request(jobPath(query.get("clone")), options);
  return (query.get("settings") === "resolved" && job.resolved) || specToClone(job);
}
