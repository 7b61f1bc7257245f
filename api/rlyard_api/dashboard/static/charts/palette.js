// Six hues after Okabe and Ito, which stay apart under each kind of colour blindness. They are used
// solid and then dashed.

import { svg } from "../base/dom.js";

const HUES = 6;

export const MOST_LINES = 2 * HUES;

export const hueOf = (slot) => `line-${slot % HUES}`;
export const dashOf = (slot) => (slot < HUES ? [] : [5, 3]);

/** A short piece of a line, for a legend. */
export function swatch(slot) {
  const stroke = svg("path", { d: "M0 4h16", "stroke-dasharray": dashOf(slot).join(" ") || null });
  return svg(`svg.swatch.${hueOf(slot)}`, { viewBox: "0 0 16 8", "aria-hidden": "true" }, stroke);
}
