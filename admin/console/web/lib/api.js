// Calls to the admin API.
import { Signal } from "./signal.js";

/** The broker counts as silent once a call has waited this long, and nothing else has come. */
const PATIENCE_MS = 3000;

/** It lasts as long as the browser's tab, and is never part of a link. */
export const token = new Signal(sessionStorage.getItem("token") ?? "");

/** Counts the changes made from here, so that whatever is on show loads again. */
export const changes = new Signal(0);
export const noteChange = () => changes.set(changes.value + 1);

/** When the broker was last heard from, or 0 while it answers. */
export const silentSince = new Signal(0);
let heardAt = Date.now();

function noteAnswer() {
  heardAt = Date.now();
  if (silentSince.value) silentSince.set(0);
}

/** @param {string} value */
export function setToken(value) {
  sessionStorage.setItem("token", value);
  token.set(value);
}

export class ApiError extends Error {
  /** @param {number} status 0 if no answer came @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @returns {never} */
function failUnanswered() {
  throw new ApiError(0, "The broker does not answer");
}

/** @param {Response} response @returns {Promise<any>} */
async function contentOf(response) {
  const text = await response.text().catch(failUnanswered);
  const isJson = response.headers.get("Content-Type")?.includes("json");
  return isJson && text ? JSON.parse(text) : text || null;
}

/**
 * Gives the reply once it has begun, and throws a refusal. A Blob is sent as it is, and any other
 * body as JSON.
 * @param {string} method @param {string} path
 * @param {{body?: unknown, signal?: AbortSignal, bearer?: string}} [options]
 */
async function request(method, path, { body, signal, bearer = token.value } = {}) {
  /* A browser would resolve the dots, and so send the request to another resource. */
  if (/\/\.\.?(\/|\?|$)/.test(path)) {
    throw new ApiError(400, "A browser cannot address the name . or .., so use the command line");
  }
  const headers = new Headers({ "Content-Type": "application/json" });
  if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
  const askedAt = Date.now();
  const noteSilence = () => signal?.aborted || heardAt > askedAt || silentSince.set(heardAt);
  const watch = setTimeout(noteSilence, PATIENCE_MS);
  const response = await fetch(new URL(`..${path}`, location.href), {
    method,
    headers,
    signal,
    cache: "no-store",
    body: body instanceof Blob ? body : JSON.stringify(body),
  })
    .finally(() => clearTimeout(watch))
    .catch(() => (noteSilence(), failUnanswered()));
  noteAnswer();
  if (response.ok) return response;
  throw new ApiError(response.status, (await contentOf(response))?.reason ?? response.statusText);
}

/** @param {string} path */
export const get = (path) => request("GET", path).then(contentOf);

/** @param {string} path */
export const getBlob = async (path) => (await request("GET", path)).blob().catch(failUnanswered);

/** @param {"PUT" | "POST" | "DELETE"} method @param {string} path @param {unknown} [body] */
export async function change(method, path, body) {
  const reply = await request(method, path, { body }).then(contentOf);
  noteChange();
  return reply;
}

/**
 * Gives the lines of a streamed reply as they come, several at a time. It throws at a line that
 * tells of an error, and if the reply is broken off.
 * @param {"GET" | "POST"} method @param {string} path @param {AbortSignal} signal
 */
export async function* linesOf(method, path, signal) {
  const { body } = await request(method, path, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; reader;) {
    const { value } = await reader.read().catch(failUnanswered);
    if (value === undefined) return;
    noteAnswer();
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    const failure = lines.at(-1)?.startsWith('{"error":') && lines.pop();
    yield lines;
    if (failure) throw new ApiError(500, JSON.parse(failure).error);
  }
}

export const SESSION = "/geminga/v1/session";

/** Keeps the token if the broker accepts it. @param {string} value */
export async function signIn(value) {
  await request("GET", SESSION, { bearer: value }).then(contentOf);
  setToken(value);
}
