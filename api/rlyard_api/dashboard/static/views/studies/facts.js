// What follows from a study's fields.

import { objectiveOf, taskOf } from "../../api/job.js";
import { plural, whole } from "../../base/format.js";
import { progress } from "../../widgets/facts.js";

export const studyTitle = (study) => study.name ?? taskOf(study.spec.job);

export const isSearch = ({ spec }) => Object.keys(spec.search ?? {}).length > 0;

/** `20 trials of 3 seeds` */
export function designOf(study) {
  const seeds = plural(study.spec.seeds.length ?? study.spec.seeds, "seed");
  return isSearch(study) ? `${plural(study.progress.trials_total, "trial")} of ${seeds}` : seeds;
}

/** What its seeds are scored by: `objective` or `return`. */
export const scoreOf = ({ spec }) => (objectiveOf(spec.job) ? "objective" : "return");

export function jobsProgress({ state, progress: counts }) {
  const { jobs_finished, jobs_succeeded, jobs_total } = counts;
  const outOfAll = (count) => `${whole(count)} / ${plural(jobs_total, "job")}`;
  // The finished jobs include those that were cancelled or never made, so at the end they are all.
  return state === "running"
    ? progress(jobs_finished, jobs_total, state, outOfAll(jobs_finished))
    : progress(jobs_succeeded, jobs_total, state, `${outOfAll(jobs_succeeded)} scored`);
}
