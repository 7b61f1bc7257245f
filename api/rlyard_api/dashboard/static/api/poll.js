// Keeping a view current, through outages.
//
// Views poll, and do not use the event stream: that replays every raw point of a job, and a browser
// allows only six connections to a host over all its tabs.

import { ApiError } from "./client.js";

const LONGEST_RETRY_SECONDS = 5;
const REST_PER_WORK = 3; // A slow service is asked less often.

const outages = new Map();
let reportOutage = () => {};

/** `listener(error)` is called while any poll is failing, and `listener(undefined)` afterwards. */
export function onOutage(listener) {
  reportOutage = () => listener([...outages.values()][0]);
}

/**
 * Call `refresh(signal)` now and every few seconds until `signal` aborts, but not in a hidden tab.
 * A refusal that will not pass goes to `onRefusal` and ends the polling. Returns a function that
 * drops the refresh in progress and starts again at once.
 */
export function poll(signal, refresh, { seconds = 2, onRefusal }) {
  let run;
  const restart = () => {
    run?.abort();
    run = new AbortController();
    loop(AbortSignal.any([signal, run.signal]));
  };
  const note = (error) => {
    if (error) outages.set(restart, error);
    else outages.delete(restart);
    reportOutage();
  };

  async function loop(current) {
    await null; // The caller gets `restart` before the first refresh.
    for (let failures = 0; !current.aborted;) {
      const began = performance.now();
      try {
        await refresh(current);
        failures = 0;
        note(null);
      } catch (error) {
        if (current.aborted) return;
        if (!(error instanceof ApiError)) throw error;
        note(error.isPassing && error);
        if (!error.isPassing) return onRefusal(error);
        failures += 1;
      }
      const worked = (performance.now() - began) / 1000;
      const retry = Math.min(failures, LONGEST_RETRY_SECONDS);
      await rest(retry || Math.max(seconds, Math.min(REST_PER_WORK * worked, 10)), current);
    }
  }

  signal.addEventListener("abort", () => note(null));
  restart();
  return restart;
}

/** Resolves with the first answer that `ask(signal)` gets, however long an outage lasts. */
export function persist(signal, ask) {
  const done = new AbortController();
  return new Promise((resolve, onRefusal) => {
    const attempt = async (current) => resolve(await ask(current));
    poll(AbortSignal.any([signal, done.signal]), attempt, { onRefusal });
  }).finally(() => done.abort());
}

async function rest(seconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  if (document.hidden) {
    await new Promise((resolve) => {
      document.addEventListener("visibilitychange", resolve, { once: true, signal });
    });
  }
}
