// Writing settings as YAML. Reading it is left to the service, which words the errors.

const BARE = /^[A-Za-z_]([\w./-]|:(?=\w))*$/;
const RESERVED = /^(true|false|yes|no|on|off|null|None|nan|inf|infinity)$/i;
/** JSON leaves these as they are, and YAML refuses them or takes them for spaces. */
const UNSEEN = /[\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff]/g;

/** YAML that is written out exactly as it is: a number such as `10.0`. */
export class Verbatim {
  constructor(text) {
    this.text = text;
  }
}

export const isMapping = (value) =>
  value != null &&
  typeof value === "object" &&
  !Array.isArray(value) &&
  !(value instanceof Verbatim);

/** A Map keeps its order, where an object would put keys such as "2025" first. */
const entriesOf = (mapping) => (mapping instanceof Map ? [...mapping] : Object.entries(mapping));

/** Parse JSON without turning `10.0` into `10`, which an environment may treat differently. */
export function parseExactly(json) {
  return JSON.parse(json, (_key, value, context) => {
    const isAltered = typeof value === "number" && context && context.source !== String(value);
    return isAltered ? new Verbatim(context.source) : value;
  });
}

/** A value on one line. */
export function inline(value) {
  if (value instanceof Verbatim) return value.text;
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (isMapping(value)) {
    const pairs = entriesOf(value).map(([key, each]) => `${inline(key)}: ${inline(each)}`);
    return `{${pairs.join(", ")}}`;
  }
  const isBare = typeof value === "string" && BARE.test(value) && !RESERVED.test(value);
  return isBare ? value : JSON.stringify(value)?.replace(UNSEEN, escaped);
}

const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Each setting of a spec as `{path, value}`. A block is opened, and what it holds is not. */
export function settingsOf(spec) {
  return Object.entries(spec).flatMap(([key, value]) =>
    isMapping(value) && Object.keys(value).length
      ? Object.entries(value).map(([inner, each]) => ({ path: [key, inner], value: each }))
      : { path: [key], value },
  );
}

/** A spec as a file, with a line for each setting. */
export function toFile(spec) {
  const line = ([key, value]) => `${inline(key)}: ${inline(value)}\n`;
  const block = ([key, value]) => {
    const members = isMapping(value) ? entriesOf(value).map(line) : [];
    return members.length ? [`${inline(key)}:\n`, ...members].join("  ") : line([key, value]);
  };
  return Object.entries(spec).map(block).join("");
}
