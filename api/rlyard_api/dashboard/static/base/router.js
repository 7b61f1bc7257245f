// The URL's fragment names the view and holds its state, so every view can be shared.

/** A query string. An array repeats its name, and empty values are left out. */
export function toQuery(parameters) {
  const pairs = Object.entries(parameters)
    .flatMap(([name, value]) => [value].flat().map((each) => [name, each]))
    .filter(([, value]) => value != null && value !== "" && value !== false);
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const link = (path, parameters = {}) => `#${path}${toQuery(parameters)}`;

/** Resolves once the view that was showing has been left. */
export function go(path, parameters) {
  location.hash = link(path, parameters);
  return new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
}

function parseLocation() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { path: path.replace(/\/+$/, "") || "/jobs", query: new URLSearchParams(query) };
}

/** One visit to a view. `signal` aborts when the user leaves it. */
class Route {
  #watchers = [];
  #hash = location.hash; // The last that was followed. `hashchange` comes a moment after the next.
  #visit = new AbortController();
  signal = this.#visit.signal;

  constructor({ path, query }) {
    this.path = path;
    this.query = query;
  }

  /** Call `watcher` now, and whenever one of the named parameters changes. */
  watch(names, watcher, signal = this.signal) {
    let seen;
    const check = () => {
      const values = JSON.stringify(names.map((name) => this.query.getAll(name)));
      if (signal.aborted || values === seen) return;
      seen = values;
      watcher();
    };
    this.#watchers.push(check);
    check();
  }

  /** The link to this view with some parameters changed. */
  link(changes) {
    const current = [...this.query.keys()].map((name) => [name, this.query.getAll(name)]);
    return link(this.path, { ...Object.fromEntries(current), ...changes });
  }

  /** With `undoable`, the back button returns to how things were. */
  set(changes, { undoable = false } = {}) {
    if (location.hash !== this.#hash) return; // The user has just taken a link.
    history[undoable ? "pushState" : "replaceState"](null, "", this.link(changes));
    this.follow(parseLocation().query);
  }

  /** Drop every parameter but these. */
  replace(parameters) {
    this.query = new URLSearchParams();
    this.set(parameters);
  }

  follow(query) {
    this.#hash = location.hash;
    this.query = query;
    for (const check of this.#watchers) check();
  }

  leave() {
    this.#visit.abort();
  }
}

/** Call `enter(route)` for the current path, and whenever it changes, until `signal` aborts. */
export function startRouter(enter, signal) {
  let route;
  const follow = () => {
    const place = parseLocation();
    if (route?.path === place.path) return route.follow(place.query);
    route?.leave();
    route = new Route(place);
    enter(route);
  };
  addEventListener("hashchange", follow, { signal });
  signal.addEventListener("abort", () => route.leave());
  follow();
}

export function setTitle(text) {
  document.title = `${text} · rlyard`;
}
