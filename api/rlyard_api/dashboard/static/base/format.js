// Numbers and times, as people read them.

export const NOTHING = "–";

const english = (options) => new Intl.NumberFormat("en", options).format;
const withMinus = (text) => text.replace(/^-/, "−");
const abridged = english({ notation: "compact", maximumSignificantDigits: 3 });
const allDigits = english({ maximumSignificantDigits: 12 });
const abridgedExactly = english({ notation: "compact", maximumSignificantDigits: 12 });

/** 1,234,567 */
export const whole = english({ maximumFractionDigits: 0 });

/** 1.23M */
export const compact = (value) => (value == null ? NOTHING : abridged(value).replace("K", "k"));

export const plural = (count, one, many = `${one}s`) =>
  `${whole(count)} ${count === 1 ? one : many}`;

/** A measurement of any size, to about four digits. */
export function number(value) {
  if (value == null) return NOTHING;
  const size = Math.abs(value);
  if (!Number.isFinite(size)) return withMinus(String(value).replace("Infinity", "∞"));
  if (size === 0) return "0";
  if (size < 1e-3 || size >= 1e7) return withMinus(scientific(value, 3));
  return withMinus(size >= 1000 ? whole(value) : allDigits(rounded(value)));
}

/** To three digits, which is all that a difference between two measurements bears. */
export const rough = (value) =>
  number(Math.abs(value) < 100 ? Number(value.toPrecision(3)) : Math.round(value));

/** +1.5 */
export const signed = (value) => (value > 0 ? "+" : "") + rough(value);

/** 110 to 120 */
export const interval = (ends, format = number) => ends?.map(format).join(" to ") ?? NOTHING;

/** a, b and c. The items may be elements. */
export const listed = (items) =>
  items.map((item, index) => [index > 0 && (index < items.length - 1 ? ", " : " and "), item]);

/** To four digits, or up to seven where fewer would make a round number: 0.99999 is not 1. */
function rounded(value) {
  const [roundest, ...finer] = [1, 4, 5, 6, 7].map((digits) => Number(value.toPrecision(digits)));
  return finer.find((each) => each !== roundest) ?? roundest;
}

/** A round number on an axis, with every digit that tells it from its neighbours. */
export function tick(value) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-3 || size >= 1e15) return withMinus(scientific(value, 12));
  const isShort = Number(value.toPrecision(4)) === value;
  return withMinus((isShort ? abridgedExactly : allDigits)(value).replace("K", "k"));
}

function scientific(value, digits) {
  return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
}

const TIME_UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

/** 2h 5m: by default in the two largest units. */
export function duration(seconds, units = 2) {
  if (seconds == null) return NOTHING;
  let rest = Math.max(Math.round(seconds), 0);
  const parts = TIME_UNITS.filter(([, size]) => size <= Math.max(rest, 1))
    .slice(0, units)
    .flatMap(([unit, size]) => {
      const count = Math.floor(rest / size);
      rest %= size;
      return count ? `${count}${unit}` : [];
    });
  return parts.join(" ") || "0s";
}

export function bytes(count) {
  const power = Math.min(Math.floor(Math.log10(count || 1) / 3), 4);
  return `${abridged(count / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const epochSeconds = (time) => Date.parse(time) / 1000;

export const secondsSince = (time) => Date.now() / 1000 - epochSeconds(time);

export function ago(time) {
  const seconds = secondsSince(time);
  return seconds < 60 ? "just now" : `${duration(seconds, 1)} ago`;
}

/** The formatter is made on first use, since loading time zones would delay the page's start. */
function local(options) {
  let formatter;
  return (time) =>
    (formatter ??= new Intl.DateTimeFormat(undefined, options)).format(new Date(time));
}

export const dateAndTime = local({ dateStyle: "medium", timeStyle: "medium" });
export const timeOfDay = local({ timeStyle: "medium", hourCycle: "h23" });

/** `total_steps` as `Total steps`. */
export const sentenceCase = (name) =>
  name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/** `100,000` and `100 000` as `100000`, so that a count can be typed as it is shown. */
export const ungrouped = (text) =>
  /^\s*[1-9]\d{0,2}([,\s]\d{3})+\s*$/.test(text) ? text.replace(/\D/g, "") : text;
