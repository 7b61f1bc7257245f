// Signing in at the operator's OpenID provider, which then sends the browser back to this page.

import { inThisTab, onThisDevice } from "../base/storage.js";
import { ApiError, signInStep } from "./client.js";
import { chooseProject, forgetKey, storeSession } from "./key.js";

const ATTEMPT = "rlyard.sign-in";
const SIGNED_OUT = "rlyard.signed-out";

export const offersSignIn = "offersSignIn" in document.body.dataset;

const redirect_uri = location.origin + location.pathname;

/** Leaves the page. After a sign-out, or with no access, the provider asks again who this is. */
export async function startSignIn() {
  const ask_again = Boolean(onThisDevice.getItem(SIGNED_OUT));
  const { url, ...attempt } = await signInStep("start", { redirect_uri, ask_again });
  inThisTab.setItem(ATTEMPT, JSON.stringify({ ...attempt, view: location.hash }));
  location.assign(url);
}

/** If the provider has just sent the browser back, finish. Resolves with any problem. */
export async function finishSignIn() {
  const answer = new URLSearchParams(location.search);
  if (!offersSignIn || !(answer.has("code") || answer.has("error"))) return null;
  const { state, nonce, verifier, view = "" } = JSON.parse(inThisTab.getItem(ATTEMPT)) ?? {};
  inThisTab.removeItem(ATTEMPT);
  history.replaceState(null, "", redirect_uri + view);

  // Some providers leave the state out of a refusal, which signs nobody in.
  if (state && answer.has("error")) {
    return `The provider refused: ${answer.get("error_description") ?? answer.get("error")}`;
  }
  if (answer.get("state") !== state) return "That sign-in did not start in this tab. Try again.";
  try {
    const code = answer.get("code");
    storeSession(await signInStep("finish", { redirect_uri, code, nonce, verifier }));
    onThisDevice.removeItem(SIGNED_OUT);
    return null;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status === 403) onThisDevice.setItem(SIGNED_OUT, "yes");
    return error.message;
  }
}

/** Forget the key or token. The provider's own session goes on. */
export function signOut() {
  forgetKey();
  chooseProject(null);
  if (offersSignIn) onThisDevice.setItem(SIGNED_OUT, "yes");
  location.reload();
}
