// Writing settings as YAML. Reading it is left to the service, which words the errors.

const BARE = /^[A-Za-z_]([\w./-]|:(?=\w))*$/;
const RESERVED = /^(true|false|null|nan|infinity)$/i;

/** YAML that is written out exactly as it is: what a user typed, or a number such as `10.0`. */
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
    const pairs = Object.entries(value).map(([key, each]) => `${inline(key)}: ${inline(each)}`);
    return `{${pairs.join(", ")}}`;
  }
  const isBare = typeof value === "string" && BARE.test(value) && !RESERVED.test(value);
  return isBare ? value : JSON.stringify(value);
}

/** Each setting of a spec as `{path, value}`. A block is opened, and what it holds is not. */
export function settingsOf(spec) {
  return Object.entries(spec).flatMap(([key, value]) =>
    isMapping(value) && Object.keys(value).length
      ? Object.entries(value).map(([inner, each]) => ({ path: [key, inner], value: each }))
      : { path: [key], value },
  );
}

/** The lines of a job file, each as `{path, text}`. */
export function toLines(settings) {
  return [...Map.groupBy(settings, ({ path }) => path[0])].flatMap(([key, members]) => {
    const lines = members.map(({ path, value }) => ({
      path,
      text: `${"  ".repeat(path.length - 1)}${inline(path.at(-1))}: ${inline(value)}\n`,
    }));
    const isBlock = members[0].path.length > 1;
    return isBlock ? [{ path: [key], text: `${inline(key)}:\n` }, ...lines] : lines;
  });
}
