// Calls to the REST API. Paths are relative, so a proxy may serve rlyard under a prefix.

import { toQuery } from "../base/router.js";
import { parseExactly } from "../base/yaml.js";
import { forgetRefreshToken, projectHeader, refreshToken, storedKey, storeSession } from "./key.js";

const PATIENCE_MS = 30_000;

/** A refusal by the service, or with status 0, no answer from it. */
export class ApiError extends Error {
  constructor(status, { detail, errors = [] }) {
    super(detail);
    this.status = status;
    this.errors = errors;
  }

  /** Whether the same request may succeed later. */
  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

let reportKeyRefusal;

/** `listener(reason)` is called when the stored key is refused, with no reason if there is none. */
export function onKeyRefused(listener) {
  reportKeyRefusal = listener;
}

export const jobPath = (id, rest = "") => `v1/jobs/${encodeURIComponent(id)}${rest}`;
export const studyPath = (id, rest = "") => `v1/studies/${encodeURIComponent(id)}${rest}`;
export const evaluationPath = (id, rest = "") => `v1/evaluations/${encodeURIComponent(id)}${rest}`;
export const policyPath = (name, rest = "") => `v1/policies/${encodeURIComponent(name)}${rest}`;

export const get = (path, query, signal) => request(path, { query, signal });
export const post = (path, options) => request(path, { method: "POST", ...options });
export const erase = (path, query) => request(path, { method: "DELETE", query, read: () => null });

/** The start of an `Idempotency-Key` that no other page has. */
export const newNonce = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A `read` for an answer that holds a spec which is to be submitted again. */
export const readExactly = async (response) => parseExactly(await response.text());

/** For `.catch`, where what was asked for may have been deleted meanwhile. */
export function unlessGone(error) {
  if (error.status !== 404) throw error;
  return null;
}

/** Options: `method`, `query`, `body`, `headers`, `signal`, `patience` and `read(response)`. */
export async function request(path, options = {}, mayRenew = true) {
  const key = storedKey();
  const headers = { ...projectHeader(), ...options.headers };
  try {
    return await send(path, key, { ...options, headers });
  } catch (error) {
    if (error.status !== 401) throw error;
    if (mayRenew && refreshToken()) await inTurn(() => renew(key));
    if (key !== storedKey()) return request(path, options, false);
    reportKeyRefusal(key && error.message);
    throw error;
  }
}

export const signInStep = (name, fields) =>
  send(`sign-in/${name}`, null, { method: "POST", body: JSON.stringify(fields) });

/** Replace a token that was refused, unless another request or tab has just done so. */
async function renew(refused) {
  const refresh_token = refreshToken();
  if (!refresh_token || refused !== storedKey()) return;
  const isUnchanged = () => refresh_token === refreshToken();
  try {
    const session = await signInStep("renew", { refresh_token });
    if (isUnchanged()) storeSession(session);
  } catch (error) {
    if (error.isPassing) throw error;
    if (isUnchanged()) forgetRefreshToken();
  }
}

let lastTurn = Promise.resolve();

/** A refresh token may work only once. Over plain HTTP, tabs have no lock to share. */
function inTurn(action) {
  if (navigator.locks) return navigator.locks.request("rlyard.renewal", action);
  return (lastTurn = lastTurn.then(action, action));
}

export async function send(path, key, options = {}) {
  const { method, query = {}, body, headers, signal, patience = PATIENCE_MS } = options;
  const { read = (response) => response.json() } = options;
  try {
    const response = await fetch(path + toQuery(query), {
      method,
      body,
      headers: { ...headers, ...(key && { Authorization: `Bearer ${key}` }) },
      signal: AbortSignal.any([signal, patience && AbortSignal.timeout(patience)].filter(Boolean)),
      cache: "no-store",
    });
    if (!response.ok) throw new ApiError(response.status, await problemIn(response));
    const answer = await read(response);
    signal?.throwIfAborted();
    return answer;
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof ApiError) throw error;
    throw new ApiError(0, { detail: "The service is not answering." });
  }
}

/** A proxy in front of the service may answer with a page of its own. */
async function problemIn(response) {
  const problem = await response.json().catch(() => null);
  return problem?.detail
    ? problem
    : { detail: `The service answered with status ${response.status}.` };
}
