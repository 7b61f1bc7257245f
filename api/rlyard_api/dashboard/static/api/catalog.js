// What the service says of itself. It is asked once for each load of the page.

import { get } from "./client.js";

function remembered(load) {
  let answer;
  return async (signal) => (answer ??= await load(signal));
}

/** `{algorithms, metrics}` */
export const catalog = remembered((signal) => get("v1/algorithms", {}, signal));

/** The JSON schemas of the API, by name. */
export const schemas = remembered(
  async (signal) => (await get("openapi.json", {}, signal)).components.schemas,
);
