// Axes. The vertical one is worked out here and handed to uPlot as fractions of the height, since a
// diverging loss outgrows uPlot's ticks, and its log scale cannot take a negative return.

import { duration, tick, whole } from "../base/format.js";
import { extent } from "./points.js";

const MARGIN = 0.06;
const ROUND = [1, 2, 2.5, 5, 10];
const ROUND_SECONDS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400,
];

/** `{place(value), ticks}`, where `place` gives 0 at the bottom and 1 at the top. */
export function verticalScale(values, { log, tickCount }) {
  const [least, greatest] = widened(extent(values) ?? [0, 1]);
  const warp = log ? signedLog(values, least, greatest) : (value) => value / 2; // So no span overflows.
  const [bottom, span] = [warp(least), warp(greatest) - warp(least)];
  const place = (value) => MARGIN + ((warp(value) - bottom) / span) * (1 - 2 * MARGIN);
  const even = evenTicks(least, greatest, tickCount);
  const ticks = spread(
    log ? [...powerTicks(least, greatest), ...even] : even,
    place,
    0.55 / tickCount,
  );
  return { place, ticks };
}

/** Give a constant, or one that differs by rounding alone, some room. */
function widened([least, greatest]) {
  const size = Math.max(Math.abs(least), Math.abs(greatest));
  if (size < 1e-300) return [-1, 1];
  if (greatest - least > size * 1e-9) return [least, greatest];
  return [
    Math.max(least - size / 10, -Number.MAX_VALUE),
    Math.min(greatest + size / 10, Number.MAX_VALUE),
  ];
}

/** Logarithmic on both sides of zero, and straight near it if the values reach that far. */
function signedLog(values, least, greatest) {
  const [smallest, largest] = extent(values.filter(Boolean).map(Math.abs)) ?? [1, 1];
  const reachesZero = least <= 0 && greatest >= 0;
  const knee = Math.max(reachesZero ? Math.max(smallest, largest / 1e3) : smallest / 1e3, 1e-300);
  return (value) => Math.sign(value) * (Math.log(Math.abs(value) + knee) - Math.log(knee));
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ROUND.find((factor) => factor * power >= rough * 0.85);
}

function evenTicks(least, greatest, count) {
  const step = roundStep(greatest / count - least / count);
  const first = Math.floor(least / step);
  const multiples = Array.from({ length: 2 * count + 2 }, (_, index) => (first + index) * step);
  return multiples.map((value) => Number(value.toPrecision(13)));
}

/** Zero, then the powers of ten, then their multiples: the order in which they deserve a place. */
function powerTicks(least, greatest) {
  const top = Math.ceil(Math.log10(Math.max(Math.abs(least), Math.abs(greatest))));
  const exponents = Array.from({ length: top + 300 }, (_, index) => top - index);
  const sizes = [1, 5, 2].flatMap((factor) =>
    exponents.map((power) => Number(`${factor}e${power}`)),
  );
  return [0, ...sizes.flatMap((size) => [size, -size])];
}

/** Keep each candidate that is in view, and not too near one that is already kept. */
function spread(candidates, place, gap) {
  const kept = [];
  for (const value of candidates) {
    const at = place(value);
    if (at >= 0 && at <= 1 && kept.every((other) => Math.abs(other.at - at) >= gap)) {
      kept.push({ at, label: tick(value) });
    }
  }
  return kept;
}

/** How to mark off, label and read out each kind of horizontal axis. */
export const HORIZONTAL = {
  steps: {
    increment: (rough) => Math.max(Math.floor(roundStep(rough)), 1),
    label: tick,
    describe: (x) => `Step ${whole(x)}`,
  },
  time: {
    increment: (rough) =>
      ROUND_SECONDS.find((each) => each >= rough) ?? 86400 * Math.floor(roundStep(rough / 86400)),
    label: (x) => duration(x, 4),
    describe: (x) => `${duration(x, 4)} after the start`,
  },
};

export function horizontalTicks(axis, [from, to], count) {
  const step = HORIZONTAL[axis].increment((to - from) / count);
  const first = Math.ceil(from / step);
  return Array.from(
    { length: Math.floor(to / step) - first + 1 },
    (_, index) => (first + index) * step,
  );
}
