// One named policy: its aliases, its versions, one of them in full, and the aliases' history.

import { may } from "../../api/caller.js";
import { get, policyPath, unlessGone } from "../../api/client.js";
import { poll } from "../../api/poll.js";
import { h, patch } from "../../base/dom.js";
import { setTitle } from "../../base/router.js";
import { actionButton } from "../../widgets/buttons.js";
import { pageHead } from "../../widgets/facts.js";
import { empty, loading, refusal } from "../../widgets/notices.js";
import { pageAt } from "../../widgets/pager.js";
import { aliasesSection, historySection } from "./aliases.js";
import { projectTag } from "./list.js";
import { upload } from "./publishing.js";
import { versionSection, versionsSection } from "./versions.js";

const VERSIONS_ON_A_PAGE = 5; // So that the one that is shown stays near its row.
const MOVES_ON_A_PAGE = 10;

export function policyView(route, name) {
  setTitle(name);
  const body = h("div.stack", loading("the policy"));

  async function refresh(signal) {
    const { versions, history, version, policy } = await load(route, name, signal);
    const actions =
      may("write") && actionButton("Upload a version", "upload", () => upload(policy));
    const asked = route.query.get("version");
    patch(
      body,
      pageHead(name, { beside: policy.project && projectTag(policy), actions }),
      aliasesSection(route, policy, version?.version, refreshNow),
      versions.versions.length > 0 && versionsSection(route, versions, version?.version),
      version
        ? versionSection(route, policy, version, refreshNow)
        : empty(
            asked ? "No such version" : "No versions",
            "A deleted version's number is never used again.",
          ),
      historySection(route, history),
    );
  }

  const onRefusal = (error) => patch(body, refusal(error));
  const refreshNow = poll(route.signal, refresh, { seconds: 3, onRefusal });
  route.watch(["project", "version", "page", "moves"], refreshNow);
  return body;
}

/** The version is the one that the URL names, or else the newest on the page. */
async function load(route, name, signal) {
  const project = route.query.get("project");
  const ask = (rest, query) => get(policyPath(name, rest), { project, ...query }, signal);
  const [versions, { aliases }, history] = await Promise.all([
    ask("/versions", pageAt(route, VERSIONS_ON_A_PAGE)),
    ask("/aliases"),
    ask("/history", pageAt(route, MOVES_ON_A_PAGE, "moves")),
  ]);
  const [newest] = versions.versions;
  const which = route.query.get("version") ?? newest?.version;
  const version = which ? await ask(encodeURIComponent(`@${which}`)).catch(unlessGone) : null;
  return {
    versions,
    history,
    version,
    policy: { name, project: project ?? newest?.project, aliases },
  };
}
