// The end of the log of a job or an evaluation. It follows new lines unless the reader has scrolled up.

import { get } from "../../api/client.js";
import { saveFile } from "../../api/files.js";
import { h, patch } from "../../base/dom.js";
import { timeOfDay, whole } from "../../base/format.js";
import { actionButton } from "../../widgets/buttons.js";
import { following } from "./follow.js";

const KEPT = 1000; // Lines on the page, and the most that one request gives.

// eslint-disable-next-line no-control-regex
const TERMINAL_COLOURS = /\x1b\[[\d;]*m/g;

export function logTab({ id, signal }, pathOf, noun) {
  const path = pathOf(id, "/logs");
  const bar = h("div.toolbar");
  const box = h(
    "div.log",
    { role: "log", "aria-label": "Log", "aria-live": "off", tabindex: 0 },
    h("p.hint", "Loading the log…"),
  );
  const isAtEnd = () => box.scrollHeight - box.scrollTop - box.clientHeight < 8;
  const toEnd = () => box.scrollTo(0, box.scrollHeight);
  let lines = [];

  function renderBar() {
    patch(
      bar,
      h(
        "p.hint",
        lines.length >= KEPT
          ? `The last ${whole(KEPT)} lines. The download has them all.`
          : `All that the ${noun} has printed.`,
      ),
      h(
        "div.cluster",
        !isAtEnd() && h("button.button", { onclick: toEnd }, "Follow the end"),
        actionButton("Download", "download", () => saveLog(id, path)),
      ),
    );
  }

  async function refresh(_latest, current) {
    const query = { after: lines.at(-1)?.id, tail: true, page_size: KEPT };
    const { lines: added } = await get(path, query, current);
    if (added.length || !lines.length) {
      const wasAtEnd = isAtEnd();
      lines = [...lines, ...added].slice(-KEPT);
      patch(
        box,
        lines.length ? lines.flatMap(lineElements) : h("p.hint", "Nothing has been printed."),
      );
      if (wasAtEnd) toEnd();
    }
    renderBar();
  }

  box.onscroll = renderBar;
  return following(signal, h("div.stack", bar, box), refresh, 1);
}

function lineElements({ id, time, attempt, text }, index, lines) {
  const beginsAttempt = index > 0 && attempt !== lines[index - 1].attempt;
  return [
    beginsAttempt && h("div.attempt", { "data-key": `attempt ${attempt}` }, `Attempt ${attempt}`),
    h(
      "div.line",
      { "data-key": id },
      h("time", timeOfDay(time)),
      h("span", text.replace(TERMINAL_COLOURS, "")),
    ),
  ];
}

async function saveLog(id, path) {
  const parts = [];
  for (let after = 0; after !== null;) {
    const page = await get(path, { after });
    parts.push(page.lines.map(({ text }) => `${text}\n`).join(""));
    after = page.next_after;
  }
  saveFile(new Blob(parts), `${id}.log`);
}
