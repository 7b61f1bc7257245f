// A version's spaces: in words, and as an observation that fits them.
//
// A bound is one number, a flat list, null if it is infinite, or a digest if there are very many.

import { h } from "../../base/dom.js";
import { number } from "../../base/format.js";

const MOST_SPELLED = 48; // Numbers in one array of an example.

const sizeOf = ({ shape }) => shape.reduce((size, length) => size * length, 1);

export function describeSpace(space) {
  if (!space.spaces) return describeArray(space);
  const part = ([key, each]) => h("li", h("code", key), " ", describeSpace(each));
  return h("ul", Object.entries(space.spaces).map(part));
}

function describeArray({ shape, dtype, low, high }) {
  const kind = shape.length ? `${dtype}[${shape.join(", ")}]` : dtype;
  const isAlike = [low, high].every((end) => end === null || typeof end === "number");
  if (!isAlike || (low === null && high === null)) return kind;
  return `${kind}, ${number(low ?? -Infinity)} to ${number(high ?? Infinity)}`;
}

/** Whether an example can have each of its numbers written out. */
export const isSmall = (space) =>
  space.spaces ? Object.values(space.spaces).every(isSmall) : sizeOf(space) <= MOST_SPELLED;

/** An observation, as JSON that is Python too. A large array is a call to NumPy. */
export function exampleOf(space, key) {
  if (space.type === "Tuple") return `[${space.spaces.map((each) => exampleOf(each)).join(", ")}]`;
  if (space.type === "Dict") {
    const pair = ([name, each]) => `${literal(name)}: ${exampleOf(each, name)}`;
    return `{${Object.entries(space.spaces).map(pair).join(", ")}}`;
  }
  const wanted = key === "action_mask" ? 1 : 0; // A mask must allow something.
  const at = (index) => {
    const [low, high] = [space.low, space.high].map((end) =>
      Array.isArray(end) ? end[index] : end,
    );
    const floored = typeof low === "number" ? Math.max(wanted, low) : wanted;
    return typeof high === "number" ? Math.min(floored, high) : floored;
  };
  return isSmall(space)
    ? nested(space.shape, at)
    : `np.full([${space.shape.join(", ")}], ${at(0)})`;
}

function nested([length, ...rest], at, index = 0) {
  if (length === undefined) return String(at(index));
  return `[${Array.from({ length }, (_, each) => nested(rest, at, index * length + each)).join(", ")}]`;
}

/** Text for JSON and for Python. It holds no character that a terminal would act on. */
export const literal = (text) =>
  JSON.stringify(text).replace(/\p{Cc}/gu, (each) => `\\u00${each.charCodeAt(0).toString(16)}`);
