// Line icons on a 16 by 16 grid.

import { svg } from "../base/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const TRIANGLE = "M8 2.25L14.5 13.5h-13zM8 6.5v3M8 11.5v.01";

const PATHS = {
  queued: `${RING}M8 4.75V8l2.25 1.5`,
  running: "M1.5 8.5h3l2-5.5l3 10l2-4.5h3",
  paused: "M5.5 3.5v9M10.5 3.5v9",
  succeeded: "M3 8.5l3.5 3.5l6.5-7.5",
  failed: TRIANGLE,
  warning: TRIANGLE,
  cancelled: `${RING}M3.6 12.4l8.8-8.8`,
  pending: RING,
  pruned: `${RING}M5.25 8h5.5`,
  info: `${RING}M8 7.5v3.5M8 5v.01`,
  play: "M4.5 3v10l8-5z",
  plus: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  download: "M8 2.5v8M4.5 7L8 10.5L11.5 7M3 13.5h10",
  upload: "M8 10.5v-8M4.5 6L8 2.5L11.5 6M3 13.5h10",
  tag: "M2.5 2.5h5l6 6l-5 5l-6-6zM5.5 5.5v.01",
  edit: "M2.5 13.5l.75-3.25l7.5-7.5l2.5 2.5l-7.5 7.5zM9.25 4.25l2.5 2.5",
  undo: "M5.5 3l-3 3l3 3M2.5 6h7.5a3.5 3.5 0 0 1 0 7H7",
  grid: "M2.5 2.5h11v11h-11zM2.5 8h11M8 2.5v11",
  higher: "M8 13V3M4 7l4-4l4 4",
  lower: "M8 3v10M4 9l4 4l4-4",
  same: "M3 6h10M3 10h10",
  unclear: "M3 6.5q2.5-2.5 5 0t5 0M3 10.5q2.5-2.5 5 0t5 0",
  bin: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.5 9h7l.5-9",
  key: "M5 8a3 3 0 1 0 0 6a3 3 0 1 0 0-6M7.2 8.8L13.5 2.5M11 5l2 2",
  leave: "M6.5 2.5h-4v11h4M6.5 8h7M10.5 5l3 3l-3 3",
  dark: "M13.5 9.5a5.75 5.75 0 1 1-7-7a4.6 4.6 0 0 0 7 7z",
  light:
    "M8 5.25a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 1 0 0-5.5M8 1.25v1M8 13.75v1M1.25 8h1M13.75 8h1" +
    "M3.2 3.2l.7.7M12.1 12.1l.7.7M3.2 12.8l.7-.7M12.1 3.9l.7-.7",
};

export function icon(name) {
  const path = svg("path", { d: PATHS[name] });
  return svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, path);
}
