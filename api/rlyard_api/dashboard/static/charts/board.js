// The charts of one job, or of several overlaid. Only those near the screen are fetched and drawn.

import { catalog } from "../api/catalog.js";
import { isActive } from "../api/job.js";
import { poll } from "../api/poll.js";
import { h, patch } from "../base/dom.js";
import { elided } from "../widgets/names.js";
import { empty, loading, refusal } from "../widgets/notices.js";
import { searchBox } from "../widgets/search.js";
import { Card } from "./card.js";
import { Curves } from "./curves.js";
import { swatch } from "./palette.js";
import { bySubject, explain, OBJECTIVE, RETURNS } from "./subjects.js";
import {
  axisControl,
  readView,
  scaleControl,
  smoothingControl,
  VIEW_PARAMETERS,
  zoomControl,
  zoomTo,
} from "./view.js";

const CONTROLS = [axisControl, scaleControl, smoothingControl, zoomControl];

export class Board {
  #route;
  #signal;
  #runs = [];
  #meanings;
  #cards = new Map();
  #nearScreen = new Set([OBJECTIVE, ...RETURNS]);
  #arranged;
  #refreshNow;
  #message = h("div", loading("charts"));
  #legend = h("ul.legend", { "aria-label": "Legend" });
  #subjects = h("div.subjects");
  #sightings = new IntersectionObserver((entries) => this.#sight(entries), { rootMargin: "200px" });

  /** `tools` go at the end of the toolbar. */
  constructor(route, signal, ...tools) {
    this.#route = route;
    this.#signal = signal;
    const controls = CONTROLS.map((control) => control(route, signal));
    const filter = searchBox(route, "metric", "Filter metrics", { signal });
    this.element = h(
      "div.board",
      h("div.toolbar", controls, filter, tools, this.#legend),
      this.#message,
      this.#subjects,
    );
    this.#refreshNow = poll(signal, (current) => this.#refresh(current), {
      seconds: 1,
      onRefusal: (error) => patch(this.#message, refusal(error)),
    });
    route.watch([...VIEW_PARAMETERS, "metric"], () => this.#redraw(), signal);
    signal.addEventListener("abort", () => this.#sightings.disconnect());
  }

  /** Each run is `{job, name, slot}`. Call it again whenever the jobs have been refreshed. */
  show(runs) {
    const ids = (each) => String(each.map(({ job }) => job.id));
    const isSame = ids(runs) === ids(this.#runs);
    const curves = new Map(this.#runs.map((run) => [run.job.id, run.curves]));
    this.#runs = runs.map((run) => ({ ...run, curves: curves.get(run.job.id) ?? new Curves() }));
    patch(
      this.#legend,
      runs.length > 1 && runs.map(({ name, slot }) => h("li", swatch(slot), elided(name))),
    );
    if (!isSame) this.#refreshNow();
  }

  /** At once from the points at hand, and again when finer ones have come. */
  #redraw() {
    if (this.#meanings) this.#draw();
    this.#refreshNow();
  }

  async #refresh(signal) {
    const runs = this.#runs;
    if (!runs.length) return;
    const surveys = runs.map(({ job, curves }) => curves.survey(job, signal));
    const [{ metrics }] = await Promise.all([catalog(signal), ...surveys]);
    this.#meanings = metrics;
    const [names, view] = [[...this.#nearScreen], readView(this.#route)];
    await Promise.all(runs.map(({ curves }) => curves.load(names, view, signal)));
    if (!signal.aborted) this.#draw();
  }

  #sight(entries) {
    const before = new Set(this.#nearScreen);
    for (const [name, card] of this.#cards) {
      const entry = entries.findLast(({ target }) => target === card.element);
      if (entry) this.#nearScreen[entry.isIntersecting ? "add" : "delete"](name);
    }
    if ([...this.#nearScreen].some((name) => !before.has(name))) this.#redraw();
  }

  #draw() {
    this.#arrange();
    const view = readView(this.#route);
    const range = view.zoom ?? [0, this.#reach()];
    for (const name of this.#nearScreen) {
      const lines = this.#runs.flatMap((run) => {
        const line = run.curves.line(name, view);
        return line ? { ...line, name: run.name, slot: run.slot } : [];
      });
      const version = JSON.stringify([
        view,
        range,
        lines.map((line) => [line.version, line.name, line.slot]),
      ]);
      this.#cards.get(name)?.draw(lines, { ...view, range }, version);
    }
  }

  #reach() {
    const { axis } = readView(this.#route);
    return Math.max(1, ...this.#runs.map(({ curves }) => curves.reach(axis)));
  }

  #arrange() {
    const all = [...new Set(this.#runs.flatMap(({ curves }) => curves.names))];
    const filter = (this.#route.query.get("metric") ?? "").toLowerCase();
    const subjects = bySubject(all.filter((name) => name.toLowerCase().includes(filter)));
    patch(this.#message, !subjects.length && this.#whyEmpty(all));
    if (String(subjects) === this.#arranged) return;
    this.#arranged = String(subjects);
    const focused = document.activeElement;
    this.#subjects.replaceChildren(
      ...subjects.map(([subject, names]) =>
        h(
          "section",
          { "data-subject": subject },
          h("h2", subject),
          h(
            "div.cards",
            names.map((name) => this.#card(name).element),
          ),
        ),
      ),
    );
    focused.focus({ preventScroll: true });
  }

  #whyEmpty(names) {
    if (names.length) return empty("No metric has that name", "Clear the filter to see them all.");
    return this.#runs.some(({ job }) => isActive(job))
      ? empty("No metrics yet", "Charts appear here as soon as training reports its first steps.")
      : empty("No metrics", "Training stopped before it reported any. The log may say why.");
  }

  #card(name) {
    if (!this.#cards.has(name)) {
      const zoom = (range) => zoomTo(this.#route, range, this.#reach());
      const card = new Card(name, explain(name, this.#meanings), zoom, this.#signal);
      this.#cards.set(name, card);
      this.#sightings.observe(card.element);
    }
    return this.#cards.get(name);
  }
}
