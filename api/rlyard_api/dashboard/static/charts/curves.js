// One job's curves, each fetched only when it is wanted and has changed.

import { get, jobPath } from "../api/client.js";
import { stampOf } from "../api/job.js";
import { epochSeconds } from "../base/format.js";
import { around, indexAt, toPoints } from "./points.js";

const RESOLUTION = 600; // Points across a chart. The service merges any more into buckets.
const MOST_NAMES = 100; // In one request.

export class Curves {
  #job;
  #ends = new Map(); // Each metric's last point.
  #wholes = new Map(); // Each metric's `{version, points}`, from start to end.
  #closeUps = new Map(); // The same, with finer points inside a range.
  #resumes = []; // Steps.

  get names() {
    return [...this.#ends.keys()];
  }

  /** Learn which metrics there are, and how far each has got. */
  async survey(job, signal) {
    const known = this.#job;
    if (known && job.state !== "running" && stampOf(job) === stampOf(known)) return;
    const [ends, resumes] = await Promise.all([
      fetchSeries(job, { max_points: 1 }, signal),
      job.attempt > (known?.attempt ?? 1) ? fetchResumes(job, signal) : this.#resumes,
    ]);
    this.#ends = new Map([...ends].flatMap(([name, [end]]) => (end ? [[name, end]] : [])));
    this.#resumes = resumes;
    this.#job = job;
  }

  async load(names, view, signal) {
    const own = names.filter((name) => this.#ends.has(name));
    const stale = own.filter((name) => this.#wholes.get(name)?.version !== this.#version(name));
    while (stale.length) {
      const query = { names: stale.splice(0, MOST_NAMES), max_points: RESOLUTION };
      for (const [name, points] of await fetchSeries(this.#job, query, signal)) {
        this.#wholes.set(name, { version: this.#version(name), points });
      }
    }
    if (view.zoom) await Promise.all(own.map((name) => this.#lookCloser(name, view, signal)));
  }

  /** `{points, marks, version}` along the view's axis, or null if the metric is not at hand. */
  line(name, view) {
    const closeUp = this.#closeUps.get(name);
    const held = closeUp?.version === this.#version(name, view) ? closeUp : this.#wholes.get(name);
    if (!held || !this.#ends.has(name)) return null;
    const points = this.#along(view.axis, held.points);
    const firstAfter = (step) => points.find((point) => point.step > step)?.x ?? [];
    const marks = view.axis === "steps" ? this.#resumes : this.#resumes.flatMap(firstAfter);
    return { points, marks, version: held.version };
  }

  /** How far along an axis the job's metrics go. */
  reach(axis) {
    return Math.max(0, ...this.#along(axis, [...this.#ends.values()]).map(({ x }) => x));
  }

  /** A resume rewrites the end of a series, so its last step alone does not identify it. */
  #version(name, { axis, zoom } = {}) {
    return [this.#job?.attempt, this.#ends.get(name)?.step, axis, zoom].join();
  }

  #along(axis, points) {
    if (axis === "steps") return points.map((point) => ({ ...point, x: point.step }));
    const start = epochSeconds(this.#job?.started_at);
    return points.map((point) => ({ ...point, x: Math.max(point.time - start, 0) }));
  }

  /**
   * Replace the buckets in view with finer ones. The API selects by step, so the steps of a range
   * are read off the points at hand, and again off the finer ones while that gains much.
   */
  async #lookCloser(name, view, signal) {
    const version = this.#version(name, view);
    if (this.#closeUps.get(name)?.version === version) return;
    let { points } = this.#wholes.get(name);
    let [finest, enough] = [points, RESOLUTION];
    while (finest.length === RESOLUTION) {
      const placed = this.#along(view.axis, points);
      const inView = around(placed, view.zoom);
      if (inView.length >= enough) break;
      const after = indexAt(placed, view.zoom[0]) > 0 ? inView[0].step : -1;
      const until = inView.at(-1).step;
      const query = { names: name, after_step: after, until_step: until, max_points: RESOLUTION };
      finest = (await fetchSeries(this.#job, query, signal)).get(name) ?? [];
      points = [
        ...points.filter(({ step }) => step <= after),
        ...finest,
        ...points.filter(({ step }) => step > until),
      ];
      enough = RESOLUTION / 2;
    }
    this.#closeUps.set(name, { version, points });
  }
}

/** A map from each metric's name to its points. */
export async function fetchSeries(job, query, signal) {
  const { series } = await get(jobPath(job.id, "/metrics"), query, signal);
  return new Map(Object.entries(series).map(([name, columns]) => [name, toPoints(columns)]));
}

/** A later resume from an earlier step has replaced what a resume began. */
async function fetchResumes(job, signal) {
  const { events } = await get(jobPath(job.id, "/events"), {}, signal);
  const steps = events.flatMap((event) => event.resumed_from_step ?? []);
  return steps.filter(
    (step, index) => step > 0 && steps.slice(index + 1).every((later) => later > step),
  );
}
