// Finding another job to compare.

import { get } from "../../api/client.js";
import { jobTask, titleOf } from "../../api/job.js";
import { debounce, h, patch } from "../../base/dom.js";
import { ago } from "../../base/format.js";
import { MOST_LINES } from "../../charts/palette.js";
import { badge } from "../../widgets/facts.js";

const OFFERED = 6;

export function jobPicker(route, ids, setIds) {
  const input = h("input", {
    type: "search",
    "aria-label": "Add a job",
    placeholder: "Add a job by name, environment or id",
  });
  const results = h("div.results");
  const element = h("div.picker", input, results);
  let search;

  async function offer() {
    search?.abort();
    const { signal } = (search = new AbortController());
    if (ids().length >= MOST_LINES)
      return patch(results, h("p.hint", `At most ${MOST_LINES} jobs can be compared.`));
    try {
      const query = { name: input.value.trim(), page_size: OFFERED + ids().length };
      const { jobs } = await get("v1/jobs", query, AbortSignal.any([signal, route.signal]));
      const others = jobs.filter(({ id }) => !ids().includes(id)).slice(0, OFFERED);
      patch(results, others.length ? others.map(option) : h("p.hint", "No other job matches."));
    } catch (error) {
      if (!signal.aborted) patch(results, h("p.hint", error.message));
    }
  }

  function close() {
    search?.abort();
    patch(results);
  }

  function option(job) {
    const onclick = () => {
      setIds([...ids(), job.id]);
      input.value = "";
      input.focus();
      close();
    };
    const details = h(
      "div.details",
      `${job.name ? jobTask(job) : job.id} · ${ago(job.created_at)}`,
    );
    return h(
      "button",
      { "data-key": job.id, onclick },
      h("div.headline", h("b", titleOf(job)), details),
      badge(job.state),
    );
  }

  element.onkeydown = (event) => {
    const stops = [input, ...results.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Escape") {
      input.focus();
      close();
    }
  };
  element.addEventListener(
    "focusout",
    ({ relatedTarget }) => element.contains(relatedTarget) || close(),
  );
  results.onmousedown = (event) => event.preventDefault(); // Safari gives a pressed button no focus.
  input.onfocus = input.onclick = offer;
  input.oninput = debounce(route.signal, offer);
  return element;
}
