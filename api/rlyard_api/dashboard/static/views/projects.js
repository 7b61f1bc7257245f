// Each project's share of the workers, its limits, and what it has used.

import { caller, may } from "../api/caller.js";
import { get, request } from "../api/client.js";
import { h } from "../base/dom.js";
import { number, plural, rough, ungrouped, whole } from "../base/format.js";
import { link } from "../base/router.js";
import { iconButton, toggle, toggleGroup } from "../widgets/buttons.js";
import { ask, field, textBox } from "../widgets/dialog.js";
import { headline, section } from "../widgets/facts.js";
import { notice } from "../widgets/notices.js";
import { table, unseen } from "../widgets/table.js";

const BUSIEST = 10;
const PERIODS = { "This month": null, "Last month": "last-month", "All time": "all" };
const SETTINGS = {
  weight: ["Weight", "Its share of the workers, against other projects' weights."],
  max_running_jobs: ["Most jobs at once", "With evaluations. At 0, none starts."],
  max_priority: ["Highest priority", "A higher priority goes first, whatever the weights."],
  keep_days: ["Days to keep finished work", "Leave it empty to keep everything."],
};
const DELETION =
  "Finished jobs, studies and evaluations that are older are deleted for good, with their " +
  "checkpoints, starting within a minute of saving. Published policies stay.";

/** With the hours of the period that the URL names. The service counts days in UTC. */
export async function loadProjects(route, signal) {
  const now = new Date();
  const day = (months, date) =>
    new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + months, date))
      .toISOString()
      .slice(0, 10);
  const periods = new Map([
    ["last-month", { since: day(-1, 1), until: day(0, 0) }],
    ["all", {}],
  ]);
  const period = periods.get(route.query.get("hours")) ?? { since: day(0, 1) };
  return (await get("v1/projects", period, signal)).projects;
}

export function projectsSection(route, projects, onEdited) {
  if (!projects.length) return null;
  const sorted = projects.toSorted(busiestFirst);
  const shown = route.query.has("projects") ? sorted : sorted.slice(0, BUSIEST);
  const rest = projects.length - shown.length;
  return section(
    "Projects",
    h("div.cluster", periodToggles(route), h("span.hint", "Hours reserved, by months in UTC")),
    table("Projects", columns(onEdited), shown, { key: ({ name }) => name, look: "projects" }),
    rest > 0 &&
      h("p.hint", h("a", { href: route.link({ projects: "all" }) }, `Show ${whole(rest)} more`)),
  );
}

const busiestFirst = ({ usage: a }, { usage: b }) =>
  b.running_jobs - a.running_jobs || b.queued_jobs - a.queued_jobs || b.cpu_hours - a.cpu_hours;

function periodToggles(route) {
  const one = ([title, hours]) =>
    toggle(title, route.query.get("hours") === hours, () => route.set({ hours }));
  return toggleGroup("Period of the hours", Object.entries(PERIODS).map(one));
}

function columns(onEdited) {
  const editButton = (project) =>
    iconButton("edit", `Edit ${project.name}`, () => edit(project).then(onEdited));
  const mayEdit = may("admin") && caller().project === null;
  return [
    { title: "Project", kind: "main", cell: projectHeadline },
    { title: "Weight", kind: "number", cell: ({ weight }) => number(weight) },
    { title: "Running", kind: "number", cell: (project) => count(project, "running") },
    { title: "Queued", kind: "number", cell: (project) => count(project, "queued") },
    { title: "CPU hours", kind: "number", cell: ({ usage }) => hours(usage.cpu_hours) },
    { title: "GPU hours", kind: "number", cell: ({ usage }) => hours(usage.gpu_hours) },
    mayEdit && { title: unseen("Edit"), kind: "edit", cell: editButton },
  ].filter(Boolean);
}

const hours = (value) => rough(Number(value.toFixed(2)));

function count({ name, usage }, state) {
  const jobs = usage[`${state}_jobs`];
  return jobs ? h("a", { href: link("/jobs", { project: name, state }) }, whole(jobs)) : "0";
}

function projectHeadline({ name, max_running_jobs, max_priority, keep_days }) {
  const limits = [
    max_running_jobs !== null && `At most ${plural(max_running_jobs, "job")} at once`,
    max_priority !== null && `Priority up to ${whole(max_priority)}`,
    keep_days !== null && `Deletes after ${keep_days} ${keep_days === 1 ? "day" : "days"}`,
  ].filter(Boolean);
  const details = (limits.length ? limits : ["No limits"]).map((text) => h("span", text));
  return headline(link("/jobs", { project: name }), name, details);
}

/** Only what has been changed is sent, so that another's edit meanwhile is kept. */
function edit(project) {
  const boxes = Object.keys(SETTINGS).map((name) =>
    textBox(name, {
      value: project[name],
      ...(name === "weight" ? { required: true } : { placeholder: "No limit" }),
    }),
  );
  return ask({
    title: `Edit ${project.name}`,
    body: [
      boxes.map((box) => field(SETTINGS[box.name][0], box, SETTINGS[box.name][1])),
      notice("warning", "Setting the days deletes work", h("p", DELETION)),
    ],
    confirm: "Save",
    dismiss: "Not now",
    submit() {
      const changes = boxes
        .filter((box) => box.value !== box.defaultValue)
        .map((box) => [box.name, ungrouped(box.value).trim() || null]);
      const body = JSON.stringify(Object.fromEntries(changes));
      return request(`v1/projects/${encodeURIComponent(project.name)}`, { method: "PATCH", body });
    },
  });
}
