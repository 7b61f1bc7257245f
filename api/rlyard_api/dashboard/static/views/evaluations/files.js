// Evaluation files: the one behind an evaluation, and ones to start from.

import { evaluationPath, readExactly, request } from "../../api/client.js";
import { h } from "../../base/dom.js";
import { link } from "../../base/router.js";
import { inline, toFile } from "../../base/yaml.js";
import { icon } from "../../widgets/icons.js";

/** Plays `policies`, by their names, against random actions. `settings` go at its head. */
export function starterFile(policies, settings = {}) {
  const players = Object.entries(policies).map(
    ([name, each]) => `  ${inline(name)}: ${inline(each)}\n`,
  );
  return `${toFile(settings)}policies:
${players.join("")}  # live: {policy: NAME@production}
  # rule: {entry_point: "module:function"}
  chance: random  # The last is the baseline.
scenarios:
  default: {}
  # harder: {kwargs: {level: 2}, options: {day: 3}}
episodes: 100
`;
}

export function evaluateLink(policies, settings) {
  const href = link("/evaluations/new", { yaml: starterFile(policies, settings) });
  return h("a.button", { href }, icon("grid"), "Evaluate");
}

/** With its numbers as they were written, and its policies and scenarios in their order. */
export async function fileOf(id, signal) {
  const { spec, policies, scenarios } = await request(evaluationPath(id), {
    signal,
    read: readExactly,
  });
  const inOrder = (names, block) => new Map(names.map((name) => [name, block?.[name] ?? {}]));
  return toFile({
    ...spec,
    policies: inOrder(
      policies.map(({ name }) => name),
      spec.policies,
    ),
    scenarios: inOrder(scenarios, spec.scenarios),
  });
}
