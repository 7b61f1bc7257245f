// How the charts of a page are drawn. It lives in the URL, and these controls change it.

import { h, patch } from "../base/dom.js";
import { toggle, toggleGroup } from "../widgets/buttons.js";
import { HORIZONTAL } from "./scales.js";

export const VIEW_PARAMETERS = ["x", "smoothing", "scale", "from", "to"];

const USUAL_SMOOTHING = 0.2;
const FURTHEST = 1e13;

/** `{axis, smoothing, log, zoom}`. What a hand-edited URL gets wrong is ignored. */
export function readView({ query }) {
  const [smoothing, from, to] = ["smoothing", "from", "to"].map((name) =>
    Number.parseFloat(query.get(name)),
  );
  return {
    axis: query.get("x") === "time" ? "time" : "steps",
    smoothing: smoothing >= 0 && smoothing <= 1 ? smoothing : USUAL_SMOOTHING,
    log: query.get("scale") === "log",
    zoom: from >= 0 && to >= from + 1 && to < FURTHEST ? [from, to] : null,
  };
}

/** Show a range, or everything if it is null or covers all of `reach`. */
export function zoomTo(route, range, reach) {
  const [from, to] = range
    ? [Math.max(Math.floor(range[0]), 0), Math.min(Math.ceil(range[1]), Math.ceil(reach))]
    : [];
  const isAll = !range || from >= to || (from === 0 && to >= reach);
  const changes = isAll ? { from: null, to: null } : { from, to };
  if (route.link(changes) !== route.link({})) route.set(changes, { undoable: true });
}

/** An element that is drawn again whenever the view changes. */
function control(render) {
  return (route, signal) => {
    const element = h("div.cluster");
    route.watch(VIEW_PARAMETERS, () => patch(element, render(route, readView(route))), signal);
    return element;
  };
}

export const axisControl = control((route, { axis }) => {
  const set = (x) => () => route.set({ x, from: null, to: null });
  return toggleGroup("Horizontal axis", [
    toggle("Steps", axis === "steps", set(null)),
    toggle("Wall time", axis === "time", set("time")),
  ]);
});

export const scaleControl = control((route, { log }) => {
  const set = (scale) => () => route.set({ scale });
  return toggleGroup("Vertical axis", [
    toggle("Linear", !log, set(null)),
    toggle("Log", log, set("log")),
  ]);
});

export const zoomControl = control((route, { axis, zoom }) => {
  if (!zoom) return h("span.hint.gesture", "Drag across a chart to zoom");
  const reset = h("button.button", { onclick: () => zoomTo(route, null) }, "Reset zoom");
  return [reset, h("span.hint", zoom.map((x) => HORIZONTAL[axis].label(x)).join(" to "))];
});

export function smoothingControl(route, signal) {
  const slider = h("input", { type: "range", min: 0, max: 1, step: 0.05 });
  slider.oninput = () => route.set({ smoothing: slider.value });
  route.watch(["smoothing"], () => (slider.value = readView(route).smoothing), signal);
  return h("label.slider", "Smoothing", slider);
}
