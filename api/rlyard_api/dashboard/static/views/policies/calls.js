// A request for a version's actions, ready to copy.

import { storedKey } from "../../api/key.js";
import { curl, quoted, serviceUrl } from "../../api/shell.js";
import { h } from "../../base/dom.js";
import { toQuery } from "../../base/router.js";
import { snippet } from "../../widgets/buttons.js";
import { prose } from "../../widgets/notices.js";
import { exampleOf, isSmall, literal } from "./spaces.js";

/** By an alias if the version has one, since that is what a controller should call. */
export function calls({ name, project, version, aliases, spaces }) {
  const which = aliases.find((alias) => alias === "production") ?? aliases[0] ?? version;
  const call = { reference: `${name}@${which}`, project, space: spaces.observation };
  return [
    snippet("Call it with curl", "the curl command", withCurl(call)),
    snippet("Call it from Python", "the Python code", inPython(call)),
    h("p.hint", prose(advice(spaces))),
  ];
}

function withCurl({ reference, project, space }) {
  const command = curl(`v1/policies/${reference}/act${toQuery({ project })}`);
  const body = `{"observations": [${exampleOf(space)}]}`;
  if (isSmall(space)) return `${command} \\\n  -d ${quoted(body)}`;
  const program = `import json, numpy as np\nprint(json.dumps(${body}, default=np.ndarray.tolist))`;
  return `python -c ${quoted(program)} |\n${command} \\\n  --data-binary @-`;
}

function inPython({ reference, project, space }) {
  return `${isSmall(space) ? "" : "import numpy as np\n"}import rlyard

client = rlyard.Client(${literal(serviceUrl())})${storedKey() ? "  # It reads RLYARD_API_KEY." : ""}
observation = ${exampleOf(space)}
answer = client.policies.act(${literal(reference)}, [observation], project=${literal(project)})
print(answer.version, answer.actions[0])`;
}

function advice({ state_size, action_masks }) {
  return [
    "A key with the `act` scope can make this call, and no other.",
    state_size > 0 &&
      "It is recurrent: send each answer's `state` with the next call, and its `version` as `state_version`.",
    action_masks === "action_masks" && "Send `action_masks`, or else every action is allowed.",
  ]
    .filter(Boolean)
    .join(" ");
}
