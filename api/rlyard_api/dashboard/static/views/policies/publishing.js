// Making the next version of a name, from a job's checkpoint or from a file.

import { caller, may } from "../../api/caller.js";
import { ApiError, get, newNonce, policyPath, post } from "../../api/client.js";
import { titleOf } from "../../api/job.js";
import { h } from "../../base/dom.js";
import { ask, field, textBox } from "../../widgets/dialog.js";
import { policyHref } from "../../widgets/facts.js";
import { toast } from "../../widgets/notices.js";

/** The attributes of a box for a name that goes into a request's path. */
export const NAME_RULE = {
  pattern: String.raw`\s*[A-Za-z0-9][\w.\-]*\s*`,
  title: "Letters, digits, dots, dashes and underscores, from a letter or a digit.",
};

const NAME_HELP =
  "A new name starts at version 1, and one that exists gets its next. No alias moves.";

/** `description` names the checkpoint for the reader. */
export async function publish(job, checkpoint, description) {
  const { policies } = await get("v1/policies", { project: job.project });
  const names = policies.map(({ name }) => h("option", { value: name }));
  return askForVersion({
    title: "Publish this policy",
    body: [
      h("p", `The ${description} of `, h("b", titleOf(job)), " is copied, and outlives the job."),
      nameField({ list: "policy-names" }),
      h("datalist", { id: "policy-names" }, names),
    ],
    confirm: "Publish it",
    toRequest: (form) => ({
      name: form.get("name").trim(),
      body: JSON.stringify({ job: job.id, checkpoint }),
    }),
  });
}

/** To `policy`, or without one to a name that the user gives. */
export function upload(policy) {
  const file = h("input", { name: "file", type: "file", required: true });
  const typed = (form, name) => form.get(name)?.trim();
  return askForVersion({
    title: policy ? `Upload a version of ${policy.name}` : "Upload a policy",
    body: [
      !policy && nameField(),
      field("Policy file", file, "A safetensors file, as a job or a version gives it."),
      !policy &&
        !caller().project &&
        field("Project", textBox("project", { placeholder: "default" })),
      may("code") &&
        field(
          "Bundle",
          textBox("bundle"),
          "Only if its network or its environment needs your own code.",
        ),
    ],
    confirm: "Upload it",
    toRequest: (form) => ({
      name: policy?.name ?? typed(form, "name"),
      query: { project: policy?.project ?? typed(form, "project"), bundle: typed(form, "bundle") },
      headers: { "Content-Type": "application/octet-stream" },
      body: form.get("file"),
    }),
  });
}

function nameField(attributes) {
  const input = textBox("name", { required: true, autofocus: true, ...NAME_RULE, ...attributes });
  return field("Policy name", input, NAME_HELP);
}

/** It leads to the new version, unless the user has closed the dialog meanwhile. */
async function askForVersion({ body, toRequest, ...wording }) {
  let [key, isOpen] = [newNonce(), true];
  const renewKey = () => void (key = newNonce());

  /** Pressing again, after a long wait or a lost answer, makes no second version. */
  async function submit(form) {
    const { name, headers, ...request } = toRequest(form);
    const options = { ...request, headers: { ...headers, "Idempotency-Key": key }, patience: null };
    try {
      const version = await post(policyPath(name, "/versions"), options);
      toast(`Published ${version.name}@${version.version}.`);
      if (isOpen) location.hash = policyHref(version, version.version);
    } catch (error) {
      if (error instanceof ApiError && !error.isPassing) renewKey();
      if (error instanceof ApiError && !isOpen) toast(error.message, "failed");
      throw error;
    }
  }

  await ask({
    ...wording,
    body: h("div.stack", { oninput: renewKey }, body),
    dismiss: "Not now",
    waiting: "A worker is making it ready to serve, which takes some seconds…",
    submit,
  });
  isOpen = false;
}
