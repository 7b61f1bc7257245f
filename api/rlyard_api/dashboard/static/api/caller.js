// Who the service takes the user for. It is known for as long as a view is shown.

import { get, onKeyRefused } from "./client.js";
import { chooseProject, chosenProject, keepProject } from "./key.js";
import { poll } from "./poll.js";

const CHECK_SECONDS = 5; // So that a view which asks for nothing still learns of a revocation.

let current = null;
let session, checkNow;

/** As `/v1/caller` gives it. A service with no keys gives every scope and no name. */
export const caller = () => current;

/** Whether the key has a scope: `read`, `write`, `code` or `admin`. */
export const may = (scope) => Boolean(current?.scopes.includes(scope));

function end() {
  current = null;
  session?.abort();
}

/** The view goes at once, or its buttons would act in a project that it does not show. */
export function switchProject(name) {
  end();
  chooseProject(name);
  checkNow();
}

const standing = ({ key_id, subject, project, scopes, projects }) =>
  JSON.stringify([key_id, subject, project, scopes, projects]);

/** A project that was chosen earlier, perhaps by someone else, is dropped unless it is on offer. */
async function identify(signal) {
  if (chosenProject()) {
    const answer = await get("v1/caller", {}, signal).catch((error) => {
      if (error.status !== 403) throw error;
    });
    if (answer?.projects.some(({ project }) => project === answer.project)) return answer;
    chooseProject(null);
  }
  return get("v1/caller", {}, signal);
}

/**
 * Call `begin(signal)` for each key that the service accepts, and each project that it acts in.
 * `signal` aborts when that key is refused, or either is replaced. `askForKey(reason)` resolves
 * once another key has been stored.
 */
export function followCaller({ begin, askForKey, onRefusal }) {
  let asking;

  async function check(signal) {
    const answer = await identify(signal);
    if (asking || (current && standing(current) === standing(answer))) return;
    current = answer;
    if (answer.projects.length > 1) keepProject(answer.project ?? "*");
    session?.abort();
    session = new AbortController();
    begin(session.signal);
  }

  checkNow = poll(new AbortController().signal, check, {
    seconds: CHECK_SECONDS,
    onRefusal: (error) => {
      if (error.status === 401) return;
      end();
      onRefusal(error);
    },
  });
  onKeyRefused((reason) => {
    if (asking) return;
    end();
    asking = askForKey(reason).then(() => {
      asking = null;
      checkNow();
    });
  });
}
