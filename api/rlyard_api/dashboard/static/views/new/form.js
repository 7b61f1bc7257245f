// The form as an editor of a job file. What is typed is kept in the URL, and read by the service.

import { caller } from "../../api/caller.js";
import { pathOf, readDraft } from "../../api/draft.js";
import { algorithmTitle } from "../../api/job.js";
import { h, patch } from "../../base/dom.js";
import { sentenceCase } from "../../base/format.js";
import { inline, toFile } from "../../base/yaml.js";
import { prose } from "../../widgets/notices.js";
import { fieldsOf, overlaps } from "./fields.js";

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
  const typed = () =>
    Object.fromEntries(fields.filter(textOf).map((field) => [field.name, textOf(field)]));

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

  function locate({ pointer, detail }) {
    const path = pathOf(pointer);
    const field = path.length ? fields.find((each) => overlaps(each, path)) : null;
    return {
      field: field?.name,
      where: path.join("."),
      part: path.slice(field?.path.length).join("."),
      detail: detail.replace(/ at line \d+, column \d+/, ""),
    };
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
    locate,
    reveal,
    mark,
    text: async () => toFile(await readDraft({ fields: typed() })),
    isStarted: () => fields.some((field) => field.path[0] === "env" && textOf(field)),
    parameters: () => Object.fromEntries(values),
  };
}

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
    problems.map(({ part, detail }) =>
      h("p.problem", part ? [h("code", part), " ", prose(detail)] : prose(sentence(detail))),
    ),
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

function whenBlank({ name, fallback }) {
  if (name === "project" && caller().project) return caller().project;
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
        field.picksVariant ? algorithmTitle(value) : value,
      ),
    ),
  ];
}
