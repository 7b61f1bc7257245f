// What a view says when it has nothing to show, or something has gone wrong.

import { h } from "../base/dom.js";
import { plural } from "../base/format.js";
import { icon } from "./icons.js";

const TOAST_MS = { info: 3000, failed: 12_000 };

/** The service's messages put commands in backticks. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

export const loading = (what) => h("p.loading", { "data-key": "loading" }, `Loading ${what}…`);

export function empty(title, advice, ...actions) {
  return h("div.empty", { "data-key": "empty" }, h("h2", title), h("p", prose(advice)), actions);
}

/** `tone` names an icon, and with it a colour. */
export function notice(tone, title, ...body) {
  const attributes = { "data-key": `notice ${tone}`, "data-tone": tone };
  return h("div.notice", attributes, icon(tone), h("div", h("h2", title), body));
}

export function warnings(all) {
  const messages = all.map(({ message }) => h("p", prose(message)));
  return messages.length > 0 && notice("warning", plural(messages.length, "warning"), messages);
}

/** What a job or an evaluation failed of. */
export function fault({ message, traceback }) {
  return [
    h("p.message", message),
    traceback && h("details", h("summary", "Traceback"), h("pre", { tabindex: 0 }, traceback)),
  ];
}

export function refusal(error) {
  const title = { 403: "Not allowed", 404: "Not found" }[error.status] ?? "That did not work";
  return empty(title, error.message, h("a.button", { href: "#/jobs" }, "Show all jobs"));
}

export function toast(text, tone = "info") {
  const element = h("div.toast", { "data-tone": tone }, icon(tone), h("p", prose(text)));
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS[tone]);
}
