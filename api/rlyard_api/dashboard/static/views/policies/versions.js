// A policy's versions, and all that is known of one of them.

import { may } from "../../api/caller.js";
import { erase, policyPath } from "../../api/client.js";
import { download, POLICY_FORMATS } from "../../api/files.js";
import { algorithmTitle } from "../../api/job.js";
import { h } from "../../base/dom.js";
import { bytes, compact, dateAndTime, whole } from "../../base/format.js";
import { toFile } from "../../base/yaml.js";
import { actionButton, copyButton, snippet } from "../../widgets/buttons.js";
import { ask } from "../../widgets/dialog.js";
import { jobHref, section, when } from "../../widgets/facts.js";
import { notice, prose } from "../../widgets/notices.js";
import { uncountedPager } from "../../widgets/pager.js";
import { table } from "../../widgets/table.js";
import { evaluateLink } from "../evaluations/files.js";
import { calls } from "./calls.js";
import { evidence } from "./evidence.js";
import { moveAlias } from "./move.js";
import { describeSpace } from "./spaces.js";

const referenceOf = ({ name, version }) => `${name}@${version}`;
const taskOf = ({ algorithm, env }) => `${algorithmTitle(algorithm)} on ${env}`;
const aliasTags = ({ aliases }) =>
  aliases.map((alias) => h("span.tag.alias", { title: alias }, alias));

export function versionLink(route, version, isShown = false) {
  const attributes = { href: route.link({ version }), "aria-current": isShown && "true" };
  return h("a", attributes, `Version ${version}`);
}

export function versionsSection(route, page, shown) {
  const title = (each) =>
    h(
      "div.cluster",
      versionLink(route, each.version, each.version === shown),
      aliasTags(each),
      !each.servable && h("span.problem", "cannot be served"),
    );
  const columns = [
    { title: "Version", kind: "version", cell: title },
    { title: "Trained", kind: "main prose optional", cell: taskOf },
    { title: "From", kind: "optional", cell: source },
    { title: "Step", kind: "number optional", cell: (each) => compact(each.step) },
    { title: "Published", kind: "number age", cell: (each) => when(each.created_at) },
  ];
  return section(
    "Versions",
    table("Versions", columns, page.versions, { key: (each) => each.version }),
    uncountedPager(route, page, "versions"),
  );
}

const source = ({ job_id }) =>
  job_id ? h("a.id", { href: jobHref(job_id) }, job_id) : "an upload";

/** `onDone` is called after anything that may have changed the policy. */
export function versionSection(route, policy, version, onDone) {
  const title = `Version ${version.version}`;
  return h(
    "section.shown-version",
    { "data-key": "version", "aria-label": title },
    h(
      "div.toolbar",
      h("div.cluster", h("h2", title), aliasTags(version)),
      h("div.actions", actions(route, policy, version, onDone)),
    ),
    !version.servable &&
      notice("warning", "It cannot be served", h("p", prose(version.unservable_reason))),
    h("div.halves", facts(version), version.servable && h("div.stack", calls(version))),
    h("h3", "Evidence"),
    evidence(version),
  );
}

function facts(version) {
  const { job_id, step, bundle, sha256, spaces, spec } = version;
  const copiable = (what, text) =>
    h("span.id", h("span", { title: text }, text), copyButton(what, text));
  const rows = [
    ["Trained", taskOf(version)],
    ["From", [source(version), job_id && `, at step ${whole(step)}`]],
    ["Published", dateAndTime(version.created_at)],
    version.created_by && ["Published by", version.created_by],
    ["Observation", describeSpace(spaces.observation)],
    ["Action", describeSpace(spaces.action)],
    spaces.frame_stack > 1 && ["Frames", `The latest ${spaces.frame_stack}, oldest first`],
    ["Bundle", bundle ? copiable("the bundle's id", bundle) : "none"],
    ["Size", bytes(version.size_bytes)],
    ["SHA-256", copiable("the file's SHA-256", sha256)],
  ];
  return h(
    "div.card.provenance",
    h(
      "dl",
      rows.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
    ),
    h(
      "details",
      h("summary", "Settings"),
      snippet("As it was trained", "the settings", toFile(spec)),
    ),
  );
}

function actions(route, policy, version, onDone) {
  const [reference, { project }] = [referenceOf(version), version];
  const save = (format) =>
    download(policyPath(reference, "/file"), { project, format }, `${reference}.${format}`);
  const downloads = Object.entries(POLICY_FORMATS)
    .filter(([format]) => version.servable || format !== "onnx")
    .map(([format, text]) =>
      actionButton(text, "download", () => save(format), { name: `Download ${text}` }),
    );
  if (!may("write")) return downloads;
  return [
    evaluateLink(contenders(policy, version), { project }),
    actionButton("Set an alias", "tag", () => moveAlias(policy, version.version).finally(onDone)),
    downloads,
    actionButton("Delete", "bin", () => remove(route, version).finally(onDone), {
      name: `Delete version ${version.version}`,
    }),
  ];
}

/** With those that it might replace, so that the evaluation can be evidence for a move. */
function contenders({ aliases }, version) {
  const references = [version, ...aliases].map(referenceOf);
  return Object.fromEntries(references.map((policy) => [policy, { policy }]));
}

function remove(route, version) {
  const reference = referenceOf(version);
  return ask({
    title: "Delete this version?",
    body: h(
      "p",
      h("b", reference),
      " goes for good, with its files. Its number is never used again.",
    ),
    confirm: "Delete the version",
    dismiss: "Keep it",
    look: "danger",
    async submit() {
      await erase(policyPath(reference), { project: version.project });
      route.set({ version: null, page: null });
    },
  });
}
