// The fields of the form, worked out from the API's JSON schema of a job.
//
// A field is `{name, path, description, fallback, choices, types, takesNull}`. Its name is its dotted path.

import { ungrouped } from "../../base/format.js";
import { inline, settingsOf, Verbatim } from "../../base/yaml.js";

/** The forms that a value may take, with references followed and unions flattened. */
function formsOf(schema, schemas) {
  if (schema.$ref) return formsOf(schemas[schema.$ref.split("/").at(-1)], schemas);
  const members = schema.anyOf ?? schema.oneOf;
  return members ? members.flatMap((member) => formsOf(member, schemas)) : [schema];
}

function choicesOf(form) {
  if (form.type === "boolean") return ["true", "false"];
  return (form.enum ?? (form.const === undefined ? null : [form.const]))?.map(String);
}

function toField(path, schema, schemas) {
  const all = formsOf(schema, schemas);
  const forms = all.filter(({ type }) => type !== "null");
  const takesNull = forms.length < all.length;
  const canBeCleared = takesNull && schema.default !== null;
  return {
    name: path.join("."),
    path,
    description: schema.description ?? "",
    fallback: schema.default,
    choices: forms.every(choicesOf)
      ? [...forms.flatMap(choicesOf), ...(canBeCleared ? ["null"] : [])]
      : null,
    types: [...new Set(forms.map(({ type }) => type))],
    takesNull,
  };
}

/** Every field. A block that has variants, as `algorithm` does, takes the one that `values` names. */
export function fieldsOf(schemas, values) {
  return Object.entries(schemas.JobSpec.properties).flatMap(([key, schema]) => {
    const variants = formsOf(schema, schemas).filter(({ properties }) => properties);
    if (!variants.length) return toField([key], schema, schemas);
    const namesOf = ({ properties }) => choicesOf(properties.name ?? {}) ?? [];
    const variant =
      variants.find((each) => namesOf(each).includes(values.get(`${key}.name`))) ?? variants[0];
    return Object.entries(variant.properties).map(([inner, each]) => {
      const field = toField([key, inner], each, schemas);
      if (inner !== "name" || variants.length === 1) return field;
      return {
        ...field,
        description: variant.description,
        choices: variants.flatMap(namesOf),
        picksVariant: true,
      };
    });
  });
}

const isOnly = ({ types }, type) => types.length === 1 && types[0] === type;

/** What goes into the job file for the text in a field. The service judges it. */
export function toValue(field, text) {
  if (field.takesNull && text === "null") return null;
  if (isOnly(field, "string")) return text;
  if (isOnly(field, "array")) return new Verbatim(text.startsWith("[") ? text : `[${text}]`);
  if (isOnly(field, "object"))
    return new Verbatim(text.startsWith("{") ? text : `{${withColons(text)}}`);
  const scalar = field.types.includes("integer") ? ungrouped(text) : text;
  return /^[[{"']|^[\w.+-]+$/.test(scalar) ? new Verbatim(scalar) : scalar;
}

/** `a=1, b=2` as `a: 1, b: 2`. */
const withColons = (text) => text.replace(/(^|,)(\s*[\w./-]+)\s*=\s*/g, "$1$2: ");

/** The text of each field, by name, for a spec in its full spelling. */
export function toTexts(spec, schemas) {
  const given = new Map(settingsOf(spec).map(({ path, value }) => [path.join("."), value]));
  const texts = fieldsOf(schemas, given).flatMap((field) => {
    const value = field.path.reduce((block, key) => block?.[key], spec);
    if (value === undefined || (value === null && field.fallback === null)) return [];
    return [
      [field.name, typeof value === "string" && isOnly(field, "string") ? value : inline(value)],
    ];
  });
  return Object.fromEntries(texts);
}
