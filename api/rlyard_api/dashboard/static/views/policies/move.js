// Asking where an alias is to point, and on what evidence.

import { ApiError, get, policyPath, request } from "../../api/client.js";
import { h, patch } from "../../base/dom.js";
import { ago } from "../../base/format.js";
import { ask, field, textBox } from "../../widgets/dialog.js";
import { toast } from "../../widgets/notices.js";
import { metricsOf, metricTitle } from "../evaluations/facts.js";
import { NAME_RULE } from "./publishing.js";

const option = (value, text) => h("option", { value, "data-key": value }, text);

export const noteField = () =>
  field("Note", h("input", { name: "note", placeholder: "Why, for the history" }));

/** `version` is offered first. Without an `alias`, the user names one, which may be new. */
export function moveAlias({ name, project, aliases }, version, alias) {
  const evidence = evidenceFields(name, project);
  const number = h("input", {
    name: "version",
    type: "number",
    min: 1,
    value: version,
    autofocus: Boolean(alias),
    required: true,
    oninput: ({ target }) => evidence.offerFor(target.valueAsNumber),
  });
  evidence.offerFor(version);

  async function submit(form) {
    const moved = form.get("alias").trim();
    const body = JSON.stringify({
      version: number.valueAsNumber,
      expected: aliases.find((each) => each.alias === moved)?.version ?? 0,
      ...evidence.read(form),
      force: form.has("force"),
      note: form.get("note").trim() || null,
    });
    const path = policyPath(name, `/aliases/${encodeURIComponent(moved)}`);
    const standing = await request(path, { method: "PUT", query: { project }, body });
    toast(`${name}@${moved} is at version ${standing.version}.`);
  }

  return ask({
    title: alias ? `Move ${name}@${alias}` : `Set an alias of ${name}`,
    body: [
      h("p", "Its callers get that version from their very next request."),
      h("div.pair", aliasField(aliases, alias), field("Version", number)),
      evidence.element,
      noteField(),
      h(
        "label.check",
        h("input", { name: "force", type: "checkbox" }),
        "Force it, even if its callers would break",
      ),
    ],
    confirm: alias ? "Move the alias" : "Set the alias",
    dismiss: "Not now",
    submit,
  });
}

function aliasField(aliases, alias) {
  const input = textBox("alias", {
    value: alias,
    readonly: Boolean(alias),
    required: true,
    placeholder: "such as production",
    list: "alias-names",
    ...NAME_RULE,
  });
  const names = aliases.map((each) => h("option", { value: each.alias }));
  return [field("Alias", input), h("datalist", { id: "alias-names" }, names)];
}

/** The evaluations of the chosen version, and once one is chosen, what it must show. */
function evidenceFields(name, project) {
  const evaluation = h("select", { name: "evaluation", onchange: showTerms }, option("", "None"));
  const metric = h("select", { name: "metric" });
  const goal = h(
    "select",
    { name: "goal" },
    option("", "As in training"),
    option("max", "Higher"),
    option("min", "Lower"),
  );
  const margin = h("input", {
    name: "margin",
    type: "number",
    min: 0,
    step: "any",
    placeholder: 0,
  });
  const terms = h(
    "div.stack",
    { hidden: true },
    h("div.pair", field("Metric", metric), field("Better is", goal)),
    field("Margin", margin, "The loss in that metric that you would accept."),
  );
  let [offered, asking] = [[], null];

  function showTerms() {
    const chosen = offered.find(({ id }) => id === evaluation.value);
    const metrics = chosen ? metricsOf(chosen) : [];
    terms.hidden = !chosen;
    patch(
      metric,
      option("", "As in training"),
      metrics.map((each) => option(each, metricTitle(each))),
    );
  }

  /** A choice that the new version lacks stays, to be refused, since none would be no check. */
  async function offerFor(version) {
    const asked = (asking = evaluationsOf(name, project, version));
    const found = await asked;
    if (asked !== asking) return;
    const isKept = ({ id }) => id === evaluation.value && !found.some((each) => each.id === id);
    offered = [...found, ...offered.filter(isKept)];
    const chosen = evaluation.value;
    const title = (each) => `${each.name ?? each.id}, ${ago(each.finished_at)}`;
    patch(
      evaluation,
      option("", "None"),
      offered.map((each) => option(each.id, title(each))),
    );
    evaluation.value = chosen;
  }

  const read = (form) =>
    form.get("evaluation") && {
      evaluation: form.get("evaluation"),
      metric: form.get("metric") || null,
      goal: form.get("goal") || null,
      margin: Number(form.get("margin")),
    };

  const help = "Move only if this shows the version no worse than the one that it replaces.";
  return { element: [field("Evidence", evaluation, help), terms], offerFor, read };
}

/** None for a version that cannot be had. The move itself then says why. */
async function evaluationsOf(name, project, version) {
  if (!(version >= 1)) return [];
  try {
    return (await get(policyPath(`${name}@${version}`), { project })).evaluations;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return [];
  }
}
