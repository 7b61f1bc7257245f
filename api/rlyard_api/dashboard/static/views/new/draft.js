// A job or an evaluation that is being written: its editor, the service's verdict on it, and the
// way to submit it.

import { ApiError, newNonce, post } from "../../api/client.js";
import { readDraft } from "../../api/draft.js";
import { debounce, h, patch } from "../../base/dom.js";
import { go } from "../../base/router.js";
import { toggle, toggleGroup } from "../../widgets/buttons.js";
import { pageHead } from "../../widgets/facts.js";
import { icon } from "../../widgets/icons.js";
import { prose } from "../../widgets/notices.js";
import { commands } from "./commands.js";
import { fitsForm, toTexts } from "./fields.js";
import { fileEditor } from "./file.js";
import { formEditor } from "./form.js";

/**
 * `kind` is `{noun, collection, command, example, advice}`. Without `schemas` there is no form.
 *
 * An editor gives `{element, text(), parameters(), isStarted(), locate(error), mark(errors),
 * reveal(problem)}`. `text()` promises the file, or fails as a request does.
 */
export function draft(route, kind, schemas, signal) {
  const path = `v1/${kind.collection}`;
  const validate = (body) => post(path, { body, query: { validate_only: true } });
  const [head, slot, terminal] = [h("div"), h("div"), h("div.stack")];
  const verdict = h("div.verdict", { role: "status" });
  const nonce = newNonce();
  let [editor, edits] = [null, 0];

  function open(isFile) {
    editor = isFile ? fileEditor(route, kind) : formEditor(route, schemas);
    const modes = toggleGroup("Editor", [
      toggle("Form", !isFile, () => isFile && toForm()),
      toggle("YAML", isFile, () => isFile || toFile()),
    ]);
    patch(head, pageHead(`New ${kind.noun}`, { below: kind.advice, actions: schemas && modes }));
    slot.replaceChildren(editor.element);
    patch(verdict);
    showCommands();
    if (editor.isStarted()) onchange();
  }

  /** Call `action(text, isCurrent)` with the file, and put any refusal on the page. */
  async function withText(action, onRefusal) {
    const [editorBefore, editsBefore] = [editor, edits];
    const isCurrent = () => !signal.aborted && editor === editorBefore && edits === editsBefore;
    try {
      await action(await editor.text(), isCurrent);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (isCurrent()) onRefusal(error);
    }
  }

  const showCommands = () =>
    withText(
      (text, isCurrent) => isCurrent() && patch(terminal, commands(text, kind)),
      () => patch(terminal, h("p.hint", "The commands appear once every field can be read.")),
    );

  const toFile = () =>
    withText((text, isCurrent) => {
      if (!isCurrent()) return;
      route.replace({ yaml: Object.keys(editor.parameters()).length ? text : "" });
      open(true);
    }, refuseAndReveal);

  /** A file that has a setting with no field stays as it is, so nothing is lost. */
  const toForm = () =>
    withText(async (file, isCurrent) => {
      const spec = await readDraft({ file });
      if (!fitsForm(spec, schemas)) return validate(file); // Its refusal says why.
      if (!isCurrent()) return;
      route.replace(toTexts(spec, schemas));
      open(false);
    }, refuseAndReveal);

  const onchange = () =>
    withText(async (text, isCurrent) => {
      const answer = isCurrent() && editor.isStarted() && (await validate(text));
      if (!isCurrent()) return;
      editor.mark([]);
      patch(verdict, answer && approval(answer.warnings));
    }, refuse);

  const approval = (warnings = []) => [
    h("p.valid", icon("succeeded"), "The settings are valid."),
    warnings.map((each) => problemLine("p.warning", editor.locate(each))),
  ];

  function refuse({ message, errors }) {
    const problems = editor.mark(errors);
    const listed = problems.length ? problems : [{ detail: message }];
    patch(
      verdict,
      listed.map((problem) => problemLine("p.problem", problem)),
    );
    return problems;
  }

  function refuseAndReveal(error) {
    const [first] = refuse(error);
    if (first) editor.reveal(first);
  }

  function problemLine(selector, problem) {
    const onclick = () => editor.reveal(problem);
    const place = problem.where && h("button.link", { type: "button", onclick }, problem.where);
    return h(selector, place ? [place, " "] : null, prose(problem.detail));
  }

  function onsubmit(event) {
    event.preventDefault();
    // Pressing twice, or again after an answer was lost, makes only one.
    const headers = { "Idempotency-Key": `${nonce}-${edits}` };
    withText(async (body) => {
      const { id } = await post(path, { body, headers });
      if (!signal.aborted) go(`/${kind.collection}/${id}`);
    }, refuseAndReveal);
  }

  const afterTyping = debounce(signal, () => {
    route.replace(editor.parameters());
    showCommands();
  });

  function oninput() {
    edits += 1;
    afterTyping();
    verdict.querySelector(".valid")?.remove();
  }

  open(!schemas || route.query.has("yaml"));
  const aside = h(
    "aside.stack",
    { "aria-label": "Submission" },
    h("button.button.primary.large", `Start the ${kind.noun}`),
    verdict,
    terminal,
  );
  return h(
    "div.stack",
    head,
    h("form.draft", { novalidate: true, onsubmit, oninput, onchange }, slot, aside),
  );
}
