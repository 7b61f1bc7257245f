import { isActive, stampOf } from "../../api/job.js";
import { poll } from "../../api/poll.js";
import { patch } from "../../base/dom.js";
import { refusal } from "../../widgets/notices.js";

/** A tab that calls `refresh(job, signal)` every so often, for as long as the job can change. */
export function following(signal, element, refresh, seconds = 2) {
  let job, refreshedAt;

  async function refreshIfNeeded(current) {
    if (!job || (!isActive(job) && stampOf(job) === refreshedAt)) return;
    const stamp = stampOf(job);
    await refresh(job, current);
    refreshedAt = stamp;
  }

  const onRefusal = (error) => patch(element, refusal(error));
  const refreshNow = poll(signal, refreshIfNeeded, { seconds, onRefusal });

  function show(latest) {
    const hasChangedState = latest.state !== job?.state;
    job = latest;
    if (hasChangedState) refreshNow();
  }

  function refreshAnyway() {
    refreshedAt = null;
    refreshNow();
  }

  return { element, show, refresh: refreshAnyway };
}
