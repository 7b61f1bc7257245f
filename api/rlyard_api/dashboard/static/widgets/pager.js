// Moving through a list that is newest first. A token only leads forwards, so the URL keeps the
// token of every page on the way, and the way back is to drop the last.

import { h } from "../base/dom.js";
import { plural, whole } from "../base/format.js";

/** The API's parameters for the page that the URL's parameter `name` leads to. */
export const pageAt = (route, size, name = "page") => ({
  page_size: size,
  page_token: route.query.getAll(name).at(-1),
});

/** The same, for a list that the API can count. */
export const pageQuery = (route, size) => ({ ...pageAt(route, size), count: true });

/** The count of a list, and links between its pages. `nouns` are as `plural` takes them. */
export function pager(route, { total, next_page_token: next }, size, ...nouns) {
  const number = route.query.getAll("page").length + 1;
  if (!total && number === 1) return null;
  const pages = next ? Math.max(Math.ceil(total / size), number + 1) : number;
  const place = pages > 1 && `, page ${whole(number)} of ${whole(pages)}`;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span.hint", plural(total, ...nouns), place),
    links(route, "page", next, () => scrollTo(0, 0)),
  );
}

/** For a list of `what` that has no count, and may share its view with other lists. */
export function uncountedPager(route, { next_page_token: next }, what, name = "page") {
  const number = route.query.getAll(name).length + 1;
  if (!next && number === 1) return null;
  return h(
    "nav.pager",
    { "aria-label": `Pages of ${what}` },
    h("span.hint", `Page ${whole(number)}`),
    links(route, name, next),
  );
}

function links(route, name, next, onclick) {
  const trail = route.query.getAll(name);
  const link = (text, page) =>
    h("a.button", { "data-key": text, href: route.link({ [name]: page }), onclick }, text);
  return [
    trail.length > 1 && link("Newest", null),
    trail.length > 0 && link("Newer", trail.slice(0, -1)),
    next && link("Older", [...trail, next]),
  ];
}
