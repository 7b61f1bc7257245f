// What follows from a job's fields.

import { epochSeconds, secondsSince } from "../base/format.js";

export const STATES = ["running", "queued", "paused", "succeeded", "failed", "cancelled"];

export const isActive = ({ state }) => state === "queued" || state === "running";

export const envOf = ({ env }) => env.id ?? env.entry_point ?? env.fmu?.path;

/** `SAC on Pendulum-v1` */
export const taskOf = (spec) => `${algorithmTitle(spec.algorithm.name)} on ${envOf(spec)}`;

export const algorithmTitle = (name) => (name === "auto" ? "Auto" : name.toUpperCase());

/** With what `auto` has chosen, once that is known. */
export const jobTask = (job) => taskOf(job.resolved ?? job.spec);

export const titleOf = (job) => job.name ?? jobTask(job);

/** `{key, reduce, goal}` of the figure that scores a spec in place of the return, if one does. */
export const objectiveOf = (spec) => spec.evaluation?.objective;

/** `lowest violations` */
export const aimOf = ({ key, goal }) => `${goal === "min" ? "lowest" : "highest"} ${key}`;

/** `[[name, value], ...]` of the stop rules in force. */
export const stopRules = ({ spec, resolved }) =>
  Object.entries((resolved ?? spec).stop ?? {}).filter(([, value]) => value !== null);

/** `[name, value]` of the stop rule that ended the job, if one did. */
export const metStopRule = (job) =>
  job.state === "succeeded" && stopRules(job).find(([name]) => name === job.summary.stop_reason);

/** Stop rules that a job may never meet. */
const TARGETS = ["eval_return", "objective"];

/** Left to presets, `total_steps` is a cap, which a stop rule is meant to come before. */
export const isOpenEnded = (job) =>
  !job.spec.total_steps && stopRules(job).some(([name]) => !TARGETS.includes(name));

/** The submitted spec, with what extending the job has changed: its total and its stop rules. */
export function specToClone(job) {
  const spec = { ...job.spec };
  if (job.total_steps && !isOpenEnded(job)) spec.total_steps = job.total_steps;
  if (!stopRules(job).length) delete spec.stop;
  return spec;
}

/** It changes whenever a job, or an evaluation, may have new results. */
export const stampOf = (job) =>
  `${job.state} ${job.attempt} ${job.step} ${job.summary?.last_eval_return}`;

/** At the job's average speed. A stop rule may end it sooner. */
export function secondsLeft(job) {
  const speed = job.summary.steps_per_second;
  if (job.state !== "running" || !speed || !job.total_steps) return null;
  const allowed = job.resolved?.stop.seconds ?? Infinity;
  if (isOpenEnded(job) && allowed === Infinity) return null;
  return Math.max(Math.min(job.total_steps / speed, allowed) - job.step / speed, 0);
}

/** From the first start, with any waiting since. */
export function secondsElapsed({ started_at, finished_at }) {
  if (!started_at) return null;
  return finished_at
    ? epochSeconds(finished_at) - epochSeconds(started_at)
    : secondsSince(started_at);
}
