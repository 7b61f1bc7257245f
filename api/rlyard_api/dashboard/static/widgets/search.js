import { debounce, h } from "../base/dom.js";
import { link } from "../base/router.js";
import { empty } from "./notices.js";

/**
 * A box that mirrors the URL's parameter `name`. `toChanges(text)`, which may take its time, says
 * what typing in it sets.
 */
export function searchBox(route, name, title, options = {}) {
  const {
    signal = route.signal,
    placeholder = title,
    toChanges = (text) => ({ [name]: text }),
  } = options;
  const input = h("input", {
    type: "search",
    "aria-label": title,
    placeholder,
    spellcheck: "false",
  });
  let isTyping = false;
  input.oninput = debounce(signal, async () => {
    const typed = input.value;
    const changes = await toChanges(typed.trim());
    if (signal.aborted || input.value !== typed) return;
    isTyping = true;
    route.set(changes);
    isTyping = false;
  });
  const mirror = () => {
    if (!isTyping) input.value = route.query.getAll(name).join(", ");
  };
  route.watch([name], mirror, signal);
  return input;
}

/** The filters of a list that is searched by a part of a name, and by a project. */
export function nameAndProject(route, placeholder) {
  const parameters = ["name", "project", "page"];
  const box = (name, title, text = title) =>
    searchBox(route, name, title, {
      placeholder: text,
      toChanges: (typed) => ({ [name]: typed, page: null }),
    });
  const whyEmpty = (noun) =>
    parameters.some((name) => route.query.has(name)) &&
    empty(
      `No ${noun} matches`,
      "The box for a project needs it in full. In the first, a part is enough.",
      h("a.button", { href: link(route.path) }, "Clear the filters"),
    );
  return {
    element: h(
      "div.toolbar.filters",
      { role: "search" },
      box("name", "Name", placeholder),
      box("project", "Project"),
    ),
    parameters,
    query: () => ({ name: route.query.get("name"), project: route.query.get("project") }),
    whyEmpty,
  };
}
