// One study: its score, its curve across seeds, its trials ranked, and each seed.

import { may } from "../../api/caller.js";
import { get, post, studyPath } from "../../api/client.js";
import { aimOf, objectiveOf, taskOf } from "../../api/job.js";
import { poll } from "../../api/poll.js";
import { h, patch } from "../../base/dom.js";
import { interval, number, plural } from "../../base/format.js";
import { link, setTitle } from "../../base/router.js";
import { actionButton, copyButton } from "../../widgets/buttons.js";
import { ask } from "../../widgets/dialog.js";
import { badge, figures, pageHead, submitter, tags } from "../../widgets/facts.js";
import { icon } from "../../widgets/icons.js";
import { loading, notice, prose, refusal } from "../../widgets/notices.js";
import { studyCurves } from "./curves.js";
import { designOf, isSearch, jobsProgress, scoreOf, studyTitle } from "./facts.js";
import { seedsSection, trialsSection } from "./tables.js";

export function studyView(route, id) {
  setTitle("Study");
  const [top, bottom] = [h("div.stack", loading("the study")), h("div.stack")];
  const curves = studyCurves(route, id);
  let shown;

  async function refresh(signal) {
    const study = await get(studyPath(id), {}, signal);
    const version = JSON.stringify([study, route.query.get("trial")]);
    if (study.state !== "running" && version === shown) return;
    const { trials } = isSearch(study)
      ? await get(studyPath(id, "/trials"), {}, signal)
      : { trials: [] };
    const focus = focusOf(study, trials, route.query.get("trial"));
    setTitle(`${studyTitle(study)} (${study.state})`);
    patch(top, summary(study, refreshNow));
    patch(
      bottom,
      trials.length > 0 && trialsSection(route, study, trials, focus),
      seedsSection(study, focus),
    );
    await curves.load(study, focus, signal);
    shown = version;
  }

  function onRefusal(error) {
    curves.element.hidden = true;
    patch(top, refusal(error));
    patch(bottom);
  }

  const refreshNow = poll(route.signal, refresh, { onRefusal });
  route.watch(["trial"], refreshNow);
  return [top, curves.element, bottom];
}

/** Whose curves and seeds to show: the chosen trial's, else the study's own, else the best so far. */
function focusOf(study, trials, chosen) {
  const trial =
    trials.find((each) => String(each.number) === chosen) ?? (study.runs.length ? null : trials[0]);
  if (trial) return { trial: trial.number, runs: trial.runs, title: `Trial ${trial.number}` };
  return { runs: study.runs, title: study.best ? "The winner, on fresh seeds" : "All seeds" };
}

function summary(study, onDone) {
  const { mean, iqm, succeeded, failed } = study.summary;
  const objective = objectiveOf(study.spec.job);
  const below = [
    study.name && h("span", taskOf(study.spec.job)),
    h("span", designOf(study)),
    objective && h("span", `Objective: ${aimOf(objective)}`),
    submitter(study),
    h("span.id", study.id, copyButton("the study's id", study.id)),
    tags(study),
  ];
  return [
    pageHead(studyTitle(study), {
      beside: badge(study.state),
      below,
      actions: actions(study, onDone),
    }),
    study.error && notice("failed", "Failed", h("p.message", study.error.message)),
    study.waiting_reason && notice("queued", "Waiting", h("p", prose(study.waiting_reason))),
    figures([
      ["Progress", jobsProgress(study)],
      [`${isSearch(study) ? "Winner's mean" : "Mean"} ${scoreOf(study)}`, number(mean)],
      ["95% interval", interval(study.summary.interval)],
      ["Interquartile mean", number(iqm)],
      [
        "Scored on",
        [plural(succeeded, "seed"), " ", failed > 0 && h("small.problem", `${failed} failed`)],
      ],
    ]),
  ];
}

function actions(study, onDone) {
  return [
    may("write") &&
      study.state === "running" &&
      actionButton("Cancel", "cancelled", () => cancel(study).finally(onDone)),
    h("a.button", { href: link("/jobs", { study: study.id }) }, "Its jobs"),
    may("write") &&
      study.best &&
      h("a.button", { href: link("/new", { winner: study.id }) }, icon("copy"), "Clone the best"),
  ];
}

function cancel(study) {
  return ask({
    title: "Cancel this study?",
    body: h("p", "Its jobs stop at once, and it makes no more. The results so far stay."),
    confirm: "Cancel the study",
    dismiss: "Keep it",
    look: "danger",
    submit: () => post(studyPath(study.id, "/cancel")),
  });
}
