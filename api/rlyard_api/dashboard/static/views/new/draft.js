// A job that is being written: its editor, the service's verdict on it, and the way to submit it.

import { ApiError, post } from "../../api/client.js";
import { debounce, h, patch } from "../../base/dom.js";
import { go } from "../../base/router.js";
import { parseExactly } from "../../base/yaml.js";
import { toggle, toggleGroup } from "../../widgets/buttons.js";
import { pageHead } from "../../widgets/facts.js";
import { icon } from "../../widgets/icons.js";
import { prose } from "../../widgets/notices.js";
import { commands } from "./commands.js";
import { toTexts } from "./fields.js";
import { fileEditor } from "./file.js";
import { formEditor } from "./form.js";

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
    const answer = editor.isStarted()
      ? await send({ validate_only: true }, { reveal: true })
      : { spec: {} };
    if (!answer) return;
    route.replace(toTexts(answer.spec, schemas));
    open(false);
  }

  /** The service's answer, or null once its refusal is on the page. */
  async function send(query, { reveal = false, headers } = {}) {
    const [body, asker] = [editor.text(), editor];
    const isCurrent = () => editor === asker && editor.text() === body;
    try {
      const read = async (response) => parseExactly(await response.text());
      const answer = await post("v1/jobs", { query, body, headers, read });
      if (isCurrent())
        patch(verdict, editor.mark([]), h("p.valid", icon("succeeded"), "The settings are valid."));
      return signal.aborted ? null : answer;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (isCurrent()) object(error, reveal);
      return null;
    }
  }

  function object({ message, errors }, reveal) {
    const problems = editor.mark(errors);
    const item = (problem) => {
      const where = h(
        "button.link",
        { type: "button", onclick: () => editor.reveal(problem) },
        problem.where,
      );
      return h("p.problem", problem.where && [where, " "], prose(problem.detail));
    };
    patch(verdict, problems.length ? problems.map(item) : h("p.problem", prose(message)));
    if (reveal && problems.length) editor.reveal(problems[0]);
  }

  async function onsubmit(event) {
    event.preventDefault();
    // Pressing twice, or again after an answer was lost, makes one job.
    const job = await send(
      {},
      { reveal: true, headers: { "Idempotency-Key": `${nonce}-${edits}` } },
    );
    if (job) go(`/jobs/${job.id}`);
  }

  const remember = debounce(signal, () => route.replace(editor.parameters()));

  function oninput() {
    edits += 1;
    remember();
    verdict.querySelector(".valid")?.remove();
    patch(terminal, commands(editor.text()));
  }

  const onchange = () => editor.isStarted() && send({ validate_only: true });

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
