// A plain editor for a pasted file. It answers to the same calls as the form.

import { pathOf } from "../../api/draft.js";
import { h } from "../../base/dom.js";
import { sentenceCase } from "../../base/format.js";

export function fileEditor(route, { noun, example }) {
  const area = h("textarea", {
    "aria-label": `${sentenceCase(noun)} file, in YAML or JSON`,
    placeholder: example,
    spellcheck: "false",
    wrap: "off",
  });
  area.value = route.query.get("yaml");
  const lines = () => area.value.split("\n");

  /** The first line on which each key of the pointer is found, below the key before it. */
  function lineOf(path) {
    let found = 0;
    for (const key of path) {
      const index = lines().findIndex((text, at) => at + 1 >= found && keysIn(text).includes(key));
      found = index + 1 || found;
    }
    return found;
  }

  function locate({ pointer, detail }) {
    const path = pathOf(pointer);
    const line = Number(detail.match(/\bline (\d+)/)?.[1]) || lineOf(path);
    return { line, detail, where: path.join(".") + (path.length && line ? ` (line ${line})` : "") };
  }

  function reveal({ line }) {
    const start = lines()
      .slice(0, line - 1)
      .reduce((length, text) => length + text.length + 1, 0);
    area.focus();
    if (line) area.setSelectionRange(start, start + (lines()[line - 1]?.length ?? 0));
  }

  function mark(errors) {
    area.ariaInvalid = String(errors.length > 0);
    return errors.map(locate);
  }

  return {
    element: area,
    locate,
    reveal,
    mark,
    text: async () => area.value,
    isStarted: () => area.value.trim() !== "",
    parameters: () => ({ yaml: area.value }),
  };
}

const keysIn = (text) => [...text.matchAll(/([\w.-]+)["']?\s*:/g)].map(([, key]) => key);
