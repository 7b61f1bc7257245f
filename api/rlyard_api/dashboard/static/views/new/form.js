// The form as an editor of a job file. What is typed is kept in the URL.

import { h, patch } from "../../base/dom.js";
import { sentenceCase } from "../../base/format.js";
import { inline, toLines } from "../../base/yaml.js";
import { prose } from "../../widgets/notices.js";
import { fieldsOf, toValue } from "./fields.js";

/** These come first, under plainer titles. Every other field follows under its block. */
const LEADING = new Map([
  ["algorithm.name", { title: "Algorithm" }],
  ["env.id", { title: "Environment", example: "CartPole-v1" }],
  ["total_steps", { title: "Total steps" }],
  ["seed", { title: "Seed" }],
  ["name", { title: "Name", example: "first-try" }],
  ["project", { title: "Project" }],
  ["labels", { title: "Labels", example: "team=control, try=2" }],
]);

export function formEditor(route, schemas) {
  const values = new Map(route.query);
  const element = h("div.stack");
  let fields;
  let problems = [];

  const textOf = (field) =>
    values.get(field.name)?.trim() || (field.picksVariant ? field.choices[0] : "");
  const lines = () =>
    toLines(
      fields
        .filter(textOf)
        .map((field) => ({ path: field.path, value: toValue(field, textOf(field)) })),
    );

  function oninput({ target }) {
    values.set(target.name, target.value);
    problems = problems.filter(({ field }) => field !== target.name);
    render();
  }

  function render() {
    fields = fieldsOf(schemas, values);
    const control = (field) =>
      fieldElement(
        field,
        textOf(field),
        problems.filter((each) => each.field === field.name),
        oninput,
      );
    const leading = [...LEADING.keys()].flatMap((name) =>
      fields.filter((field) => field.name === name),
    );
    const others = fields.filter((field) => !leading.includes(field));
    const looseLast = others.toSorted((a, b) => b.path.length - a.path.length);
    const blocks = [...Map.groupBy(looseLast, ({ path }) => (path.length > 1 ? path[0] : "other"))];
    patch(
      element,
      h("div.card.fields", leading.map(control)),
      h(
        "div.card.blocks",
        blocks.map(([name, members]) =>
          block(name, members, members.filter(textOf).length, control),
        ),
      ),
    );
  }

  /** A syntax error has no pointer, but its line, or an unclosed bracket above that, has a field. */
  function locate({ pointer, detail }) {
    const line = Number(detail.match(/\bline (\d+)/)?.[1]);
    const above = pointer || !line ? [] : lines().slice(0, line);
    const path = (above.find(isUnclosed) ?? above.at(-1))?.path ?? pointer.split("/").slice(1);
    const matches = (field) => field.path.every((key, depth) => (path[depth] ?? key) === key);
    const field = path.length ? fields.find(matches) : null;
    const syntax = detail.replace(/ at line \d+, column \d+/, "");
    return { field: field?.name, where: path.join("."), detail: above.length ? syntax : detail };
  }

  function reveal({ field }) {
    const input = element.querySelector(`[name="${CSS.escape(field)}"]`);
    input?.closest("details")?.setAttribute("open", "");
    input?.focus();
  }

  function mark(errors) {
    problems = errors.map(locate).sort((a, b) => LEADING.has(b.field) - LEADING.has(a.field));
    render();
    return problems;
  }

  render();
  for (const details of element.querySelectorAll("details:has(.count)")) details.open = true;
  return {
    element,
    reveal,
    mark,
    text: () =>
      lines()
        .map(({ text }) => text)
        .join(""),
    isStarted: () => fields.some((field) => field.path[0] === "env" && textOf(field)),
    parameters: () => Object.fromEntries(values),
  };
}

const isUnclosed = ({ text }) => text.split(/[[{]/).length !== text.split(/[\]}]/).length;

function block(name, members, count, control) {
  const title = { env: "Environment" }[name] ?? sentenceCase(name);
  const preview = members.map(({ path }) => path.at(-1)).join(", ");
  return h(
    "details",
    { "data-key": name },
    h(
      "summary",
      h("b", title),
      count > 0 && h("span.tag.count", `${count} set`),
      h("span.hint", { "aria-hidden": "true" }, preview),
    ),
    h("div.fields", members.map(control)),
  );
}

function fieldElement(field, text, problems, oninput) {
  const id = `field-${field.name}`;
  const { title = h("code", field.path.at(-1)), example } = LEADING.get(field.name) ?? {};
  const attributes = {
    id,
    name: field.name,
    "aria-describedby": `${id}-help`,
    "aria-invalid": problems.length > 0 && "true",
    oninput,
  };
  const placeholder = example ? `such as ${example}` : whenBlank(field);
  const input = field.choices
    ? h("select", attributes, options(field, text))
    : h("input", {
        ...attributes,
        value: text,
        placeholder,
        autocomplete: "off",
        spellcheck: "false",
      });
  const help = [
    problems.map(({ detail }) => h("p.problem", prose(sentence(detail)))),
    h("p.hint", prose(field.description)),
  ];
  return h(
    "div.field",
    { "data-key": field.name },
    h("label", { for: id }, title),
    input,
    h("div", { id: `${id}-help` }, help),
  );
}

const sentence = (detail) => detail.charAt(0).toUpperCase() + detail.slice(1);

function whenBlank({ fallback }) {
  return fallback === undefined ? "from the preset" : inline(fallback);
}

function options(field, text) {
  const choices = new Set([...field.choices, text].filter(Boolean)); // A link may name an unknown one.
  const blank = field.fallback === undefined ? whenBlank(field) : `default: ${whenBlank(field)}`;
  return [
    !field.picksVariant && h("option", { value: "" }, blank),
    [...choices].map((value) =>
      h(
        "option",
        { value, selected: value === text },
        field.picksVariant ? value.toUpperCase() : value,
      ),
    ),
  ];
}
