// The small learning curves of the table.

import { unlessGone } from "../../api/client.js";
import { objectiveOf, stampOf } from "../../api/job.js";
import { fetchSeries } from "../../charts/curves.js";
import { OBJECTIVE, RETURNS } from "../../charts/subjects.js";

const POINTS = 32;
const AT_ONCE = 10;
const FEWEST_EVALUATIONS = 3; // Before that many, the training return says more.

export class Previews {
  #held = new Map();

  of(job) {
    return this.#held.get(job.id)?.points ?? [];
  }

  /** Fetch those that have changed, top rows first, calling `onProgress` after each few. */
  async update(jobs, signal, onProgress) {
    this.#held = new Map(jobs.map(({ id }) => [id, this.#held.get(id)]));
    const stale = jobs.filter((job) => job.step && this.#held.get(job.id)?.stamp !== stampOf(job));
    while (stale.length) {
      await Promise.all(stale.splice(0, AT_ONCE).map((job) => this.#fetch(job, signal)));
      onProgress();
    }
  }

  async #fetch(job, signal) {
    const names = objectiveOf(job.spec) ? [OBJECTIVE] : RETURNS;
    const query = { names, max_points: POINTS };
    const series = await fetchSeries(job, query, signal).catch(unlessGone);
    const [evaluated = [], trained] = names.map((name) => series?.get(name));
    const points = evaluated.length >= FEWEST_EVALUATIONS ? evaluated : (trained ?? evaluated);
    this.#held.set(job.id, { stamp: stampOf(job), points });
  }
}
