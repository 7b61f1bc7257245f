// Asking for a sign-in or an API key, and saying who is calling.

import { switchProject } from "../api/caller.js";
import { ApiError, send } from "../api/client.js";
import { storeKey } from "../api/key.js";
import { offersSignIn, startSignIn } from "../api/sign-in.js";
import { h, patch } from "../base/dom.js";
import { ask } from "../widgets/dialog.js";
import { prose } from "../widgets/notices.js";

const ADVICE = "Ask whoever runs it, or make one on its machine with `rlyard keys create NAME`.";

/** Resolves once a key that the service accepts is stored. `problem` is why the last one failed. */
export function askForKey(problem) {
  const input = h("input", {
    name: "key",
    type: "password",
    required: true,
    autofocus: !offersSignIn,
    autocomplete: "off",
  });
  return ask({
    title: offersSignIn ? "Sign in to rlyard" : "This service needs a key",
    body: [
      offersSignIn ? signInOffer() : h("p", prose(ADVICE)),
      h("label.field", h("span", offersSignIn ? "Or paste an API key" : "API key"), input),
      h(
        "label.check",
        h("input", { name: "remember", type: "checkbox" }),
        "Remember it on this device",
      ),
    ],
    confirm: offersSignIn ? "Use the key" : "Continue",
    look: offersSignIn ? "plain" : "primary",
    problem,
    async submit(form) {
      const key = tidy(form.get("key"));
      if (!/^[ -~]+$/.test(key)) throw new ApiError(401, { detail: "This key is not known." });
      await send("v1/caller", key);
      storeKey(key, { remember: form.has("remember") });
    },
  });
}

function signInOffer() {
  async function onclick({ currentTarget: { form } }) {
    try {
      await startSignIn();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      patch(form.querySelector("[role=alert]"), prose(error.message));
    }
  }
  return h("button.button.primary", { type: "button", autofocus: true, onclick }, "Sign in");
}

export function projectMenu({ project: current, projects }) {
  if (projects.length < 2) return null;
  const option = ({ project }) => {
    const attributes = { value: project ?? "*", selected: project === current };
    return h("option", attributes, project ?? "All projects");
  };
  const onchange = ({ target }) => switchProject(target.value);
  return h("select", { "aria-label": "Project to act in", onchange }, projects.map(option));
}

export function whoIsCalling({ key_id, key_name, subject, display_name, scopes, project }) {
  const name = key_name ?? display_name ?? subject;
  if (!name) return null;
  const rights = scopes.includes("admin") ? "admin" : scopes.join(", ");
  const reach = project === null ? "all projects" : `project ${project}`;
  return h(
    "div",
    { role: "group", "aria-label": subject ? "Signed in as" : "Key in use" },
    h("b", { title: `${name} (${key_id ?? subject})` }, name),
    h("span", { title: `${rights} · ${reach}` }, `${rights} · ${reach}`),
  );
}

/** A key is often pasted with what stood around it. */
function tidy(text) {
  return text
    .trim()
    .replace(/^(Authorization:\s*)?Bearer\s+|^(export\s+)?RLYARD_API_KEY=/i, "")
    .replace(/^(["'])(.*)\1$/, "$2");
}
