// The page on which a job or an evaluation is written.

import { may } from "../../api/caller.js";
import { ApiError } from "../../api/client.js";
import { persist } from "../../api/poll.js";
import { h } from "../../base/dom.js";
import { setTitle } from "../../base/router.js";
import { pageHead } from "../../widgets/facts.js";
import { loading, refusal } from "../../widgets/notices.js";
import { draft } from "./draft.js";

/**
 * `kind` is as `draft` takes it. `prepare(signal)` puts into the URL whatever a link asks to start
 * from, and resolves with the form's schemas if there is a form.
 */
export function draftView(route, kind, prepare) {
  const title = `New ${kind.noun}`;
  setTitle(title);
  if (!may("write")) {
    const message = `Starting a new ${kind.noun} needs a key with the write scope.`;
    return refusal({ status: 403, message });
  }
  const page = h("div.stack", pageHead(title), loading("the settings"));
  let opening;

  async function open() {
    opening?.abort();
    opening = new AbortController();
    const signal = AbortSignal.any([route.signal, opening.signal]);
    try {
      page.replaceChildren(draft(route, kind, await persist(signal, prepare), signal));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      page.replaceChildren(refusal(error));
    }
  }

  addEventListener("hashchange", open, { signal: route.signal }); // A link, and not our typing.
  open();
  return page;
}
