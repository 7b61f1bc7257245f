// Which charts belong together, and in what order.

import { sentenceCase } from "../base/format.js";

/** The return, as evaluation and as training see it. */
export const RETURNS = ["eval/return_mean", "train/episode_return"];

export const OBJECTIVE = "eval/objective";

/** Metrics that do not go with others of their prefix. */
const SET_APART = new Map([
  [OBJECTIVE, "Objective"],
  ...RETURNS.map((name) => [name, "Return"]),
  ["eval/stage_score", "Curriculum"],
]);

/** By the part of a name before its slash. Any other prefix makes a subject of its own. */
const SUBJECTS = new Map([
  ["info", "Reported by the environment"],
  ["eval", "Episodes"],
  ["train", "Episodes"],
  ["env", "Episodes"],
  ["policy", "Policy and critic"],
  ["value", "Policy and critic"],
  ["loss", "Losses"],
  ["gradient", "Gradients"],
  ["schedule", "Schedules"],
  ["time", "Speed"],
]);
const ORDER = [...SET_APART.values(), ...SUBJECTS.values()];

function subjectOf(name) {
  const [prefix] = name.replace(/^eval\/(?=info\/)/, "").split("/");
  return SET_APART.get(name) ?? SUBJECTS.get(prefix) ?? sentenceCase(prefix);
}

/** `[[subject, names], ...]` */
export function bySubject(names) {
  const rank = ([subject]) => (ORDER.includes(subject) ? ORDER.indexOf(subject) : ORDER.length);
  return [...Map.groupBy(names.toSorted(), subjectOf)].sort((a, b) => rank(a) - rank(b));
}

/** `{meaning, warning_sign}`, from the catalogue's `metrics`. It cannot know a user's own. */
export function explain(name, meanings) {
  if (name.startsWith("curriculum/")) {
    return { meaning: "Its value in training, or its stage from 1 if its values are not numbers." };
  }
  const [, inEvaluation, key] = name.match(/^(eval\/)?info\/(.*)/) ?? [];
  if (!key) return meanings.find((each) => each.name === name) ?? {};
  const episodes = inEvaluation ? "an evaluation's episodes" : "recent training episodes";
  return { meaning: `What the environment reports in \`info\`, averaged over ${episodes}.` };
}
