// One tab at a time, under the top of a page. The URL's parameter `tab` names it.

import { h } from "../base/dom.js";
import { sentenceCase } from "../base/format.js";

/**
 * Each of `tabs` takes `{id, route, signal}`, and gives `{element, show(record)}`. Call `open`
 * whenever the parameter changes. `onOpen` is then to show the bar and the record again.
 */
export function tabbed(route, title, tabs, id, onOpen) {
  const names = Object.keys(tabs);
  const current = () => names.find((name) => name === route.query.get("tab")) ?? names[0];
  const panel = h("div", { hidden: true });
  let tab, visit;

  function open() {
    visit?.abort();
    visit = new AbortController();
    tab = tabs[current()]({ id, route, signal: AbortSignal.any([route.signal, visit.signal]) });
    panel.replaceChildren(tab.element);
    onOpen();
  }

  function show(record) {
    panel.hidden = false;
    tab.show(record);
  }

  function close() {
    visit.abort();
    panel.hidden = true;
  }

  function link(name) {
    const href = () => route.link({ tab: name });
    const onclick = (event) => (event.currentTarget.href = href()); // With the charts as they are now.
    const attributes = { href: href(), "aria-current": name === current() && "page", onclick };
    return h("a", attributes, sentenceCase(name));
  }

  const bar = () => h("nav.tabs", { "aria-label": title }, names.map(link));
  return { panel, bar, open, show, close };
}
