// Where a policy's aliases point, and how they came there.

import { may } from "../../api/caller.js";
import { erase, policyPath, post } from "../../api/client.js";
import { h } from "../../base/dom.js";
import { dateAndTime, NOTHING } from "../../base/format.js";
import { actionButton } from "../../widgets/buttons.js";
import { ask } from "../../widgets/dialog.js";
import { evaluationHref, section, when } from "../../widgets/facts.js";
import { uncountedPager } from "../../widgets/pager.js";
import { table, unseen } from "../../widgets/table.js";
import { moveAlias, noteField } from "./move.js";
import { versionLink } from "./versions.js";

const ADVICE =
  "None yet. An alias such as production is an address that stays while the version behind it changes.";

const aliasTag = ({ alias }) => h("span.tag.alias", { title: alias }, alias);

/** A move is offered to the version that is `shown`. `onDone` is called after any change. */
export function aliasesSection(route, policy, shown, onDone) {
  const columns = [
    { title: "Alias", cell: aliasTag },
    { title: "Points to", cell: ({ version }) => versionLink(route, version) },
    { title: "Why", kind: "main prose optional", cell: ({ reason }) => reason },
    { title: "Moved", kind: "number optional age", cell: (alias) => when(alias.moved_at) },
    may("write") && {
      title: unseen("Actions"),
      kind: "buttons",
      cell: (alias) => h("div.cluster", buttons(policy, alias, shown, onDone)),
    },
  ].filter(Boolean);
  return section(
    "Aliases",
    policy.aliases.length
      ? table("Aliases", columns, policy.aliases, { key: ({ alias }) => alias })
      : h("p.hint", ADVICE),
  );
}

function buttons(policy, standing, shown, onDone) {
  const button = (text, symbol, action) =>
    actionButton(text, symbol, () => action(standing).finally(onDone), {
      name: `${text} ${standing.alias}`,
    });
  return [
    standing.rollback_version !== null && button("Roll back", "undo", rollBack),
    button("Move", "tag", () => moveAlias(policy, shown ?? standing.version, standing.alias)),
    button("Delete", "bin", remove),
  ];
}

const aliasPath = ({ name, alias }, rest = "") => policyPath(name, `/aliases/${alias}${rest}`);

function rollBack(standing) {
  const { name, project, alias, version, rollback_version } = standing;
  return ask({
    title: `Roll back ${name}@${alias}?`,
    body: [
      h(
        "p",
        `It goes from version ${version} back to `,
        h("b", `version ${rollback_version}`),
        ", at once.",
      ),
      noteField(),
    ],
    confirm: "Roll it back",
    dismiss: "Not now",
    // With `expected`, a second press after a lost answer does not go further back.
    submit: (form) =>
      post(aliasPath(standing, "/rollback"), {
        query: { project },
        body: JSON.stringify({ expected: version, note: form.get("note").trim() || null }),
      }),
  });
}

function remove(standing) {
  const { name, project, alias } = standing;
  return ask({
    title: "Delete this alias?",
    body: h(
      "p",
      "Every call to ",
      h("b", `${name}@${alias}`),
      " fails from then on. Its history stays.",
    ),
    confirm: "Delete the alias",
    dismiss: "Keep it",
    look: "danger",
    submit: () => erase(aliasPath(standing), { project }),
  });
}

const HISTORY_COLUMNS = [
  { title: "Alias", cell: aliasTag },
  {
    title: "Version",
    cell: (move) => `${move.from_version ?? "new"} → ${move.to_version ?? "deleted"}`,
  },
  { title: "Why", kind: "main prose", cell: reasonOf },
  { title: "By", kind: "optional", cell: (move) => move.key_name ?? NOTHING },
  { title: "Time", kind: "number date optional", cell: (move) => dateAndTime(move.time) },
];

/** The evaluation that it had to pass becomes a link, where the reason names it. */
function reasonOf({ reason, evaluation_id: id }) {
  const at = id ? reason.indexOf(id) : -1;
  if (at < 0) return reason;
  return [
    reason.slice(0, at),
    h("a", { href: evaluationHref(id) }, id),
    reason.slice(at + id.length),
  ];
}

export function historySection(route, page) {
  const key = ({ alias, time }) => `${alias} ${time}`;
  return (
    page.moves.length > 0 &&
    section(
      "History of the aliases",
      table("History", HISTORY_COLUMNS, page.moves, { key }),
      uncountedPager(route, page, "the history", "moves"),
    )
  );
}
