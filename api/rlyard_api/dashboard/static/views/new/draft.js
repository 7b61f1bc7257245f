// A job that is being written: its editor, the service's verdict on it, and the way to submit it.

import { ApiError, post, readExactly } from "../../api/client.js";
import { debounce, h, patch } from "../../base/dom.js";
import { go } from "../../base/router.js";
import { toggle, toggleGroup } from "../../widgets/buttons.js";
import { pageHead } from "../../widgets/facts.js";
import { icon } from "../../widgets/icons.js";
import { prose } from "../../widgets/notices.js";
import { commands } from "./commands.js";
import { toTexts } from "./fields.js";
import { fileEditor } from "./file.js";
import { formEditor } from "./form.js";

const VALIDATE = { query: { validate_only: true } };

/** An editor gives `{element, text(), parameters(), isStarted(), mark(errors), reveal(problem)}`. */
export function draft(route, schemas, signal) {
  const [head, slot, terminal] = [h("div"), h("div"), h("div.stack")];
  const verdict = h("div.verdict", { role: "status" });
  const nonce = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let [editor, edits] = [null, 0];

  function open(isFile) {
    editor = isFile ? fileEditor(route) : formEditor(route, schemas);
    const modes = toggleGroup("Editor", [
      toggle("Form", !isFile, () => isFile && toForm()),
      toggle("YAML", isFile, () => isFile || toFile()),
    ]);
    patch(head, pageHead("New job", { actions: modes }));
    slot.replaceChildren(editor.element);
    patch(verdict);
    patch(terminal, commands(editor.text()));
  }

  function toFile() {
    route.replace({ yaml: editor.isStarted() || route.query.size ? editor.text() : "" });
    open(true);
  }

  /** Only a valid file can be laid out as a form. Any other stays as it is, so nothing is lost. */
  async function toForm() {
    const editsBefore = edits;
    const answer = editor.isStarted() ? await send(VALIDATE, true) : { spec: {} };
    if (!answer || edits !== editsBefore) return;
    route.replace(toTexts(answer.spec, schemas));
    open(false);
  }

  /** The service's answer, or null once its refusal is on the page. */
  async function send(options, goToProblem) {
    const [body, asker] = [editor.text(), editor];
    const isCurrent = () => editor === asker && editor.text() === body;
    try {
      const answer = await post("v1/jobs", { ...options, body, read: readExactly });
      if (isCurrent()) approve();
      return signal.aborted ? null : answer;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (isCurrent()) refuse(error, goToProblem);
      return null;
    }
  }

  function approve() {
    editor.mark([]);
    patch(verdict, h("p.valid", icon("succeeded"), "The settings are valid."));
  }

  function refuse({ message, errors }, goToProblem) {
    const problems = editor.mark(errors);
    const listed = problems.length ? problems : [{ detail: message }];
    patch(
      verdict,
      listed.map((problem) => problemLine(problem, () => editor.reveal(problem))),
    );
    if (goToProblem && problems.length) editor.reveal(problems[0]);
  }

  async function onsubmit(event) {
    event.preventDefault();
    // Pressing twice, or again after an answer was lost, makes one job.
    const job = await send({ headers: { "Idempotency-Key": `${nonce}-${edits}` } }, true);
    if (job) go(`/jobs/${job.id}`);
  }

  const remember = debounce(signal, () => route.replace(editor.parameters()));

  function oninput() {
    edits += 1;
    remember();
    verdict.querySelector(".valid")?.remove();
    patch(terminal, commands(editor.text()));
  }

  const onchange = () => editor.isStarted() && send(VALIDATE, false);

  open(route.query.has("yaml"));
  const aside = h(
    "aside.stack",
    { "aria-label": "Submission" },
    h("button.button.primary.large", "Start the job"),
    verdict,
    terminal,
  );
  return h(
    "div.stack",
    head,
    h("form.draft", { novalidate: true, onsubmit, oninput, onchange }, slot, aside),
  );
}

function problemLine({ where, detail }, onclick) {
  const place = Boolean(where) && [h("button.link", { type: "button", onclick }, where), " "];
  return h("p.problem", place, prose(detail));
}
