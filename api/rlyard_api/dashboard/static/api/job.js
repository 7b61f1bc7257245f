// What follows from a job's fields.

import { epochSeconds, secondsSince } from "../base/format.js";

export const STATES = ["running", "queued", "paused", "succeeded", "failed", "cancelled"];

export const isActive = ({ state }) => state === "queued" || state === "running";

export const envOf = ({ env }) => env.id ?? env.entry_point;

/** `SAC on Pendulum-v1` */
export const taskOf = (spec) => `${spec.algorithm.name.toUpperCase()} on ${envOf(spec)}`;

export const titleOf = (job) => job.name ?? taskOf(job.spec);

/** It changes whenever the job may have new results. */
export const stampOf = (job) =>
  `${job.state} ${job.attempt} ${job.step} ${job.summary.last_eval_return}`;

/** At the job's average speed. A `stop.eval_return` may end it sooner. */
export function secondsLeft(job) {
  const speed = job.summary.steps_per_second;
  if (job.state !== "running" || !speed || !job.total_steps) return null;
  const allowed = job.resolved?.stop.seconds ?? Infinity;
  return Math.max(Math.min(job.total_steps / speed, allowed) - job.step / speed, 0);
}

/** From the first start, with any waiting since. */
export function secondsElapsed({ started_at, finished_at }) {
  if (!started_at) return null;
  return finished_at
    ? epochSeconds(finished_at) - epochSeconds(started_at)
    : secondsSince(started_at);
}
