// Every setting in force, with those that the user chose set apart from those that a preset did.

import { jobPath } from "../../api/client.js";
import { download } from "../../api/files.js";
import { h, patch } from "../../base/dom.js";
import { sentenceCase } from "../../base/format.js";
import { link } from "../../base/router.js";
import { inline, settingsOf } from "../../base/yaml.js";
import { actionButton } from "../../widgets/buttons.js";
import { icon } from "../../widgets/icons.js";

export function settingsTab() {
  const element = h("div.stack");
  return { element, show: (job) => patch(element, toolbar(job), h("div.settings", blocks(job))) };
}

function toolbar(job) {
  const legend = job.resolved
    ? [h("b", "Bold"), " settings were given. The rest come from presets and defaults."]
    : "As submitted. Presets fill in the rest when the job starts.";
  const repeat = link("/new", { clone: job.id, settings: "resolved" });
  const saveMetrics = () => download(jobPath(job.id, "/metrics.csv"), {}, `${job.id}.csv`);
  return h(
    "div.toolbar",
    h("p.hint", legend),
    job.resolved &&
      h(
        "div.cluster",
        h("a.button", { href: repeat }, icon("copy"), "Clone with all of these"),
        actionButton("Metrics as CSV", "download", saveMetrics),
      ),
  );
}

function blocks(job) {
  const given = new Set(settingsOf(job.spec).map(({ path }) => String(path)));
  const settings = [
    ...settingsOf(job.resolved ?? job.spec),
    ...settingsOf({ versions: job.versions }).filter(({ path }) => path[1]),
  ];
  const groups = Map.groupBy(settings, ({ path }) => (path.length > 1 ? path[0] : "job"));
  const row = ({ path, value }) =>
    h(
      "div",
      { class: given.has(String(path)) && "given" },
      h("dt", path.at(-1)),
      h("dd", inline(value)),
    );
  return [...groups].map(([name, members]) =>
    h("section.card", h("h2", sentenceCase(name)), h("dl", members.map(row))),
  );
}
