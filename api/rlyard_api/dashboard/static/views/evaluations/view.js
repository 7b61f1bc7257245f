// One evaluation: how far it has got, and under that its results, its log or its settings.

import { may } from "../../api/caller.js";
import { erase, evaluationPath, get, post } from "../../api/client.js";
import { download } from "../../api/files.js";
import { isActive, secondsElapsed } from "../../api/job.js";
import { poll } from "../../api/poll.js";
import { h, patch } from "../../base/dom.js";
import { duration, plural, whole } from "../../base/format.js";
import { go, link, setTitle } from "../../base/router.js";
import { actionButton, copyButton, snippet } from "../../widgets/buttons.js";
import { ask } from "../../widgets/dialog.js";
import { badge, figures, pageHead, submitter, when } from "../../widgets/facts.js";
import { icon } from "../../widgets/icons.js";
import { fault, loading, notice, prose, refusal, warnings } from "../../widgets/notices.js";
import { tabbed } from "../../widgets/tabs.js";
import { following } from "../job/follow.js";
import { logTab } from "../job/log.js";
import { designOf, episodesProgress, evaluationTags, evaluationTitle } from "./facts.js";
import { fileOf } from "./files.js";
import { resultsTab } from "./results.js";

const TABS = {
  results: resultsTab,
  log: (place) => logTab(place, evaluationPath, "evaluation"),
  settings: settingsTab,
};

export function evaluationView(route, id) {
  setTitle("Evaluation");
  const top = h("div.stack", loading("the evaluation"));
  const tabs = tabbed(route, "Evaluation", TABS, id, () => evaluation && render());
  let evaluation;

  function render() {
    setTitle(`${evaluationTitle(evaluation)} (${evaluation.state})`);
    patch(top, summary(evaluation, refreshNow), tabs.bar());
    tabs.show(evaluation);
  }

  async function refresh(signal) {
    if (evaluation && !isActive(evaluation)) return; // It never changes again, and may be large.
    evaluation = await get(evaluationPath(id), {}, signal);
    render();
  }

  function onRefusal(error) {
    tabs.close();
    patch(top, refusal(error));
  }

  const refreshNow = poll(route.signal, refresh, { seconds: 1, onRefusal });
  route.watch(["tab"], tabs.open);
  return [top, tabs.panel];
}

function settingsTab({ id, signal }) {
  const element = h("div.stack.whole-file", loading("the settings"));
  const title = "As submitted, with what the first trained policy supplied";
  const refresh = async (_evaluation, current) =>
    patch(element, snippet(title, "the evaluation file", await fileOf(id, current)));
  return following(signal, element, refresh, 60);
}

function summary(evaluation, onDone) {
  const { id, state, error, waiting_reason } = evaluation;
  const below = [
    h("span", designOf(evaluation)),
    submitter(evaluation),
    h("span.id", id, copyButton("the evaluation's id", id)),
    evaluationTags(evaluation),
  ];
  return [
    pageHead(evaluationTitle(evaluation), {
      beside: badge(state),
      below,
      actions: actions(evaluation, onDone),
    }),
    waiting_reason && notice("queued", "Waiting", h("p", prose(waiting_reason))),
    error && notice("failed", ["Failed ", h("code", error.code)], fault(error)),
    warnings([...(error ? [] : gaps(evaluation)), ...evaluation.warnings]),
    figures([
      ["Episodes", episodesProgress(evaluation)],
      ["In each cell", whole(evaluation.spec.episodes)],
      ["Elapsed", duration(secondsElapsed(evaluation))],
      ["Submitted", when(evaluation.created_at)],
    ]),
  ];
}

/** A warning of the cells that have failed, since they may lie out of sight. */
function gaps({ failures, policies, scenarios }) {
  const share = `${whole(failures.length)} of ${plural(policies.length * scenarios.length, "cell")}`;
  return failures.length ? [{ message: `${share} failed. The grid says why.` }] : [];
}

function actions(evaluation, onDone) {
  const { id, results } = evaluation;
  const save = () => download(evaluationPath(id, "/episodes.csv"), {}, `${id}.csv`);
  const csv =
    results.length > 0 &&
    actionButton("CSV", "download", save, { name: "Download every episode as CSV" });
  if (!may("write")) return [csv];
  const button = (text, symbol, action) =>
    actionButton(text, symbol, () => action(evaluation).finally(onDone), { key: "end" });
  return [
    h("a.button", { href: link("/evaluations/new", { clone: id }) }, icon("copy"), "Clone"),
    csv,
    isActive(evaluation) ? button("Cancel", "cancelled", cancel) : button("Delete", "bin", remove),
  ];
}

function cancel(evaluation) {
  return ask({
    title: "Cancel this evaluation?",
    body: h("p", "It stops at once. The results so far stay, but no alias can move on them."),
    confirm: "Cancel the evaluation",
    dismiss: "Keep it",
    look: "danger",
    submit: () => post(evaluationPath(evaluation.id, "/cancel")),
  });
}

function remove(evaluation) {
  return ask({
    title: "Delete this evaluation?",
    body: h(
      "p",
      h("b", evaluationTitle(evaluation)),
      " goes for good, with its episodes, and is no longer evidence for any version.",
    ),
    confirm: "Delete the evaluation",
    dismiss: "Keep it",
    look: "danger",
    async submit() {
      await erase(evaluationPath(evaluation.id));
      await go("/evaluations");
    },
  });
}
