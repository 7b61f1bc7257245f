// The filters of the audit log. Each is named in the URL as it is in the API.

import { schemas } from "../../api/catalog.js";
import { persist } from "../../api/poll.js";
import { h } from "../../base/dom.js";
import { searchBox } from "../../widgets/search.js";

const BOXES = { actor: "Who", key_id: "Key's id", project: "Project", target: "Target" };

export const FILTERS = [...Object.keys(BOXES), "action", "since", "until"];

export function filterBar(route) {
  const box = ([name, title]) =>
    searchBox(route, name, title, { toChanges: (text) => ({ [name]: text, page: null }) });
  return h(
    "div.toolbar.filters",
    { role: "search" },
    Object.entries(BOXES).map(box),
    actionMenu(route),
    h("div.cluster", dayBox(route, "since", "From"), dayBox(route, "until", "Before")),
  );
}

function actionMenu(route) {
  const onchange = ({ target }) => route.set({ action: target.value, page: null });
  const any = h("option", { value: "" }, "Any action");
  const menu = h("select", { "aria-label": "Action", onchange }, any);
  persist(route.signal, schemas).then(({ Action }) => {
    menu.append(...Action.enum.map((action) => h("option", action)));
    route.watch(["action"], () => (menu.value = route.query.get("action") ?? ""));
  });
  return menu;
}

/** A day starts by the reader's clock. The URL holds that moment, which is the same for anyone. */
function dayBox(route, name, title) {
  const input = h("input", { type: "date", max: "9999-12-31" });
  const moment = () => input.value && new Date(`${input.value}T00:00`).toISOString();
  input.onchange = () => route.set({ [name]: moment(), page: null });
  route.watch([name], () => {
    const wanted = route.query.get(name) ?? "";
    if (wanted === moment()) return; // Setting the value would interrupt typing.
    const time = new Date(wanted);
    input.valueAsNumber = time - time.getTimezoneOffset() * 60_000;
  });
  return h("label.check.hint", title, input);
}
