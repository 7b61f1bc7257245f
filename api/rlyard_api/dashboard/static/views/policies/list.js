// The table of named policies.

import { may } from "../../api/caller.js";
import { get } from "../../api/client.js";
import { poll } from "../../api/poll.js";
import { h, patch } from "../../base/dom.js";
import { plural } from "../../base/format.js";
import { link, setTitle } from "../../base/router.js";
import { actionButton } from "../../widgets/buttons.js";
import { headline, pageHead, policyHref, tags, when } from "../../widgets/facts.js";
import { empty, loading, refusal } from "../../widgets/notices.js";
import { pageAt, uncountedPager } from "../../widgets/pager.js";
import { nameAndProject } from "../../widgets/search.js";
import { table } from "../../widgets/table.js";
import { upload } from "./publishing.js";

const PAGE_SIZE = 50;

const COLUMNS = [
  { title: "Policy", kind: "main", cell: policyHeadline },
  { title: "Aliases", kind: "aliases", cell: aliasTags },
  { title: "Latest version", kind: "number", cell: (policy) => policy.latest_version },
  { title: "Published", kind: "number optional age", cell: (policy) => when(policy.published_at) },
];

const ADVICE =
  "Publish a checkpoint from its job's page, or with `rlyard policies publish NAME JOB`. " +
  "A version never changes, and outlives its job.";

export const projectTag = ({ project }) => tags({ project }, (filter) => link("/policies", filter));

function policyHeadline(policy) {
  const count = h("span", plural(policy.version_count, "version"));
  return headline(policyHref(policy), policy.name, count, projectTag(policy));
}

function aliasTags(policy) {
  const tag = ([alias, version]) =>
    h("a.tag.alias", { href: policyHref(policy, version), title: alias }, `${alias} → ${version}`);
  return h("div.details", Object.entries(policy.aliases).map(tag));
}

export function policiesView(route) {
  setTitle("Policies");
  const body = h("div.stack", loading("policies"));
  const search = nameAndProject(route, "Name");
  const key = ({ name, project }) => `${name} ${project}`;

  async function refresh(signal) {
    const page = await get(
      "v1/policies",
      { ...search.query(), ...pageAt(route, PAGE_SIZE) },
      signal,
    );
    patch(
      body,
      page.policies.length
        ? table("Policies", COLUMNS, page.policies, { key })
        : search.whyEmpty("policy") || empty("No named policies yet", ADVICE),
      uncountedPager(route, page, "policies"),
    );
  }

  const onRefusal = (error) => patch(body, refusal(error));
  route.watch(search.parameters, poll(route.signal, refresh, { onRefusal }));
  const actions = may("write") && actionButton("Upload a file", "upload", () => upload());
  return [pageHead("Policies", { actions }), search.element, body];
}
