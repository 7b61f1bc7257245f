// What is shown of an entry in the audit log.

import { h } from "../../base/dom.js";
import { dateAndTime } from "../../base/format.js";
import { link } from "../../base/router.js";
import { evaluationHref, jobHref, policyHref, studyHref } from "../../widgets/facts.js";

const NAMELESS = {
  anonymous: "A caller with no key",
  local: "A command on the server",
  service: "The service",
};

export function entryColumns(route) {
  /** A link to the entries that share this value. */
  const narrow = (name, value, text = value) =>
    h("a", { href: route.link({ [name]: value, page: null }), title: "Filter by this" }, text);
  const who = ({ actor, actor_type, key_id }) => [
    actor === null ? h("i", NAMELESS[actor_type] ?? actor_type) : narrow("actor", actor),
    actor !== null && h("div.details", key_id ? narrow("key_id", key_id) : "Signed in"),
  ];
  const target = (entry) => {
    const [href, title] = [hrefOf(entry), entry.details.name ?? entry.target];
    const { project } = entry;
    return [
      href ? h("a", { href }, title) : title,
      h(
        "div.details",
        h(
          "span",
          narrow("target", entry.target, title === entry.target ? "Its entries" : entry.target),
        ),
        project !== null && h("span", narrow("project", project, `Project ${project}`)),
      ),
    ];
  };
  return [
    { title: "Time", kind: "date", cell: ({ time }) => dateAndTime(time) },
    { title: "Who", kind: "wrapped who", cell: who },
    { title: "Action", cell: ({ action }) => h("code", action) },
    { title: "Target", kind: "wrapped", cell: target },
    { title: "Details", kind: "wrapped", cell: ({ details }) => h("div.details", facts(details)) },
  ];
}

/** What was deleted has no page, and nor has a key, a webhook or a bundle. */
function hrefOf({ action, target, project, details }) {
  const [kind, verb] = action.split(".");
  if (kind === "project") return link("/workers", { projects: "all" });
  if (kind === "alias" || kind === "version")
    return policyHref({ name: target, project }, verb === "publish" ? details.version : null);
  const hrefs = { job: jobHref, study: studyHref, evaluation: evaluationHref };
  return verb !== "delete" && hrefs[kind]?.(target);
}

const facts = ({ name, ...details }) =>
  Object.entries(details).map(([key, value]) => h("span", `${key}: ${inWords(value)}`));

function inWords(value) {
  if (value === null) return "none";
  if (Array.isArray(value)) return value.map(inWords).join(", ");
  if (typeof value !== "object") return String(value);
  return "to" in value ? `${inWords(value.from)} → ${inWords(value.to)}` : JSON.stringify(value);
}
