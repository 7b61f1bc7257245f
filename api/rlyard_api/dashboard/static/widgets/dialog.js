import { ApiError } from "../api/client.js";
import { h, patch } from "../base/dom.js";
import { prose } from "./notices.js";

/**
 * Ask before acting. `submit(form)` does the work, and an ApiError from it is shown in the dialog,
 * which stays open. With no `dismiss` text there is no way past it. `waiting` is shown meanwhile.
 * Resolves once it has closed.
 */
export function ask({ title, body, confirm, dismiss, look = "primary", problem, waiting, submit }) {
  const status = waiting && h("p.hint", { role: "status" });
  const alert = h("p.problem", { role: "alert" }, problem && prose(problem));
  const form = h(
    "form",
    { onsubmit },
    h("h2", title),
    body,
    status,
    alert,
    h(
      "footer",
      dismiss &&
        h("button.button", { type: "button", onclick: () => dialog.close("dismissed") }, dismiss),
      h(`button.button.${look}`, confirm),
    ),
  );
  const dialog = h("dialog", { "aria-label": title }, form);
  let isBusy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    if (waiting) {
      patch(alert);
      patch(status, waiting);
    }
    try {
      await submit(new FormData(form));
      dialog.close("done");
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      patch(alert, prose(error.message));
    } finally {
      isBusy = false;
      if (waiting) patch(status);
    }
  }

  document.body.append(dialog);
  dialog.showModal();
  const open = new AbortController();
  if (dismiss) addEventListener("hashchange", () => dialog.close(), { signal: open.signal });
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (!dismiss && dialog.returnValue !== "done") return dialog.showModal();
      open.abort();
      dialog.remove();
      resolve();
    };
  });
}

/** A control of a dialog, under its title and over its help. */
export function field(title, control, help) {
  return h(
    "div.field",
    h("label.field", h("span", title), control),
    help && h("p.hint", prose(help)),
  );
}

/** A box for a name or an id, which a browser should neither correct nor complete. */
export const textBox = (name, attributes) =>
  h("input", {
    name,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    ...attributes,
  });
