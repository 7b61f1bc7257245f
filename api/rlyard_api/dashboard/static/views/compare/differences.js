import { NOTHING } from "../../base/format.js";
import { inline, settingsOf } from "../../base/yaml.js";

/** These describe a job, and do not affect it. */
const DESCRIPTIVE = ["name", "project", "labels"];

/** The settings on which the jobs disagree, as `{name, values}`. Those that were given come first. */
export function differences(jobs) {
  const given = jobs.flatMap((job) => [...byName(job.spec).keys()]);
  const inForce = jobs.map((job) => byName(job.resolved ?? job.spec));
  const names = new Set([...given, ...inForce.flatMap((settings) => [...settings.keys()])]);
  return [...names].flatMap((name) => {
    // What presets will give a job that has not started is unknown. That counts as a difference
    // only where another job's setting was given.
    const known = inForce.filter((_, index) => given.includes(name) || jobs[index].resolved);
    const differs = new Set(known.map((settings) => settings.get(name))).size > 1;
    return differs
      ? { name, values: inForce.map((settings) => settings.get(name) ?? NOTHING) }
      : [];
  });
}

function byName(spec) {
  const settings = settingsOf(spec).filter(({ path }) => !DESCRIPTIVE.includes(path[0]));
  return new Map(settings.map(({ path, value }) => [path.join("."), inline(value)]));
}
