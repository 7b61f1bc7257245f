// One job: its summary, and under it one tab at a time.

import { get, jobPath } from "../../api/client.js";
import { download } from "../../api/files.js";
import { stampOf, titleOf } from "../../api/job.js";
import { poll } from "../../api/poll.js";
import { h, patch } from "../../base/dom.js";
import { setTitle } from "../../base/router.js";
import { Board } from "../../charts/board.js";
import { actionButton } from "../../widgets/buttons.js";
import { loading, refusal } from "../../widgets/notices.js";
import { tabbed } from "../../widgets/tabs.js";
import { jobActions } from "./actions.js";
import { editButton } from "./edit.js";
import { logTab } from "./log.js";
import { checkpointsTab, historyTab, policyToOffer } from "./records.js";
import { settingsTab } from "./settings.js";
import { summary } from "./summary.js";
import { videosTab } from "./videos.js";

const TABS = {
  charts: chartsTab,
  log: (place) => logTab(place, jobPath, "job"),
  checkpoints: checkpointsTab,
  videos: videosTab,
  settings: settingsTab,
  history: historyTab,
};

function chartsTab({ route, signal, id }) {
  const saveMetrics = () => download(jobPath(id, "/metrics.csv"), {}, `${id}.csv`);
  const csv = actionButton("CSV", "download", saveMetrics, { name: "Download every point as CSV" });
  const board = new Board(route, signal, csv);
  return {
    element: board.element,
    show: (job) => board.show([{ job, name: titleOf(job), slot: 0 }]),
  };
}

export function jobView(route, id) {
  setTitle("Job");
  const top = h("div.stack", loading("the job"));
  const tabs = tabbed(route, "Job", TABS, id, () => job && render());
  let job, policy;

  function render() {
    setTitle(`${titleOf(job)} (${job.state})`);
    const actions = jobActions(job, policy, refreshNow);
    patch(top, summary(job, actions, editButton(job, refreshNow)), tabs.bar());
    tabs.show(job);
  }

  async function refresh(signal) {
    const latest = await get(jobPath(id), {}, signal);
    if (!job || stampOf(latest) !== stampOf(job)) policy = await policyToOffer(latest, signal);
    job = latest;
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
