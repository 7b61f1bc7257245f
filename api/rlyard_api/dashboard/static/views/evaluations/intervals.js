// Drawing a mean inside its interval.

import { svg } from "../../base/dom.js";

/** From a value to its place across a cell. It holds every interval of `results`. */
export function scaleOf(results) {
  const ends = results.flatMap(({ low, mean, high }) => [low ?? mean, high ?? mean]);
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  return (value) => `${(most > least ? (100 * (value - least)) / (most - least) : 50).toFixed(2)}%`;
}

/** The figures beside it say the same, so a screen reader skips it. */
export function intervalBar({ low, mean, high }, baseline, scale) {
  const across = (kind, x1, x2) => svg(`line.${kind}`, { x1, x2, y1: "50%", y2: "50%" });
  const mark = baseline && scale(baseline.mean);
  return svg(
    "svg.interval",
    { "aria-hidden": "true" },
    across("track", 0, "100%"),
    mark && svg("line.mark", { x1: mark, x2: mark, y1: 0, y2: "100%" }),
    low !== null && across("span", scale(low), scale(high)),
    svg("circle", { cx: scale(mean), cy: "50%", r: 3.5 }),
  );
}
