// Calls to the admin API, and the paths of what it manages.
import { Signal } from "./signal.js";

/** @typedef {{domain: string, tenant: string, namespace: string, name: string}} Topic */
/** @typedef {{tenant: string, namespace: string}} Namespace */

/** It lasts as long as the browser's tab, and is never part of a link. */
export const token = new Signal(sessionStorage.getItem("token") ?? "");

/** Counts the changes made from here, so that whatever is on show loads again. */
export const changes = new Signal(0);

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

/** @param {string} path */
export const urlOf = (path) => new URL(`..${path}`, location.href);

/** @param {string} method @param {string} path @param {unknown} [body] @returns {Promise<any>} */
async function call(method, path, body, bearer = token.value) {
  /* A browser would resolve the dots, and so send the request to another resource. */
  if (/\/\.\.?(\/|\?|$)/.test(path)) {
    throw new ApiError(400, "A browser cannot address the name . or .., so use the command line");
  }
  const headers = new Headers({ "Content-Type": "application/json" });
  if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
  let response, text;
  try {
    const options = { method, headers, body: body === undefined ? null : JSON.stringify(body) };
    response = await fetch(urlOf(path), options);
    text = await response.text();
  } catch {
    throw new ApiError(0, "The broker does not answer");
  }
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const value = isJson && text ? JSON.parse(text) : text || null;
  if (!response.ok) throw new ApiError(response.status, value?.reason ?? response.statusText);
  return value;
}

/** @param {string} path */
export const get = (path) => call("GET", path);

/** @param {"PUT" | "POST" | "DELETE"} method @param {string} path @param {unknown} [body] */
export async function change(method, path, body) {
  const reply = await call(method, path, body);
  changes.set(changes.value + 1);
  return reply;
}

export const SESSION = "/geminga/v1/session";

/** Keeps the token if the broker accepts it. @param {string} value */
export async function signIn(value) {
  await call("GET", SESSION, undefined, value);
  setToken(value);
}

/** @param {...(string | number)} names */
export const join = (...names) => names.map(encodeURIComponent).join("/");

/** @param {Namespace} of */
export const namespacePart = (of) => join(of.tenant, of.namespace);

/** @param {Topic} of */
export const topicPart = (of) => join(of.domain, of.tenant, of.namespace, of.name);

/** @param {Namespace} of */
export const namespacePath = (of) => `/admin/v2/namespaces/${namespacePart(of)}`;

/** @param {Topic} of */
export const topicPath = (of) => `/admin/v2/${topicPart(of)}`;

/** @param {Topic} of */
export const schemasPath = (of) => `/admin/v2/schemas/${join(of.tenant, of.namespace, of.name)}`;

/** @param {string} name as tenant/namespace @returns {Namespace} */
export function parseNamespace(name) {
  const [tenant, namespace] = name.split("/");
  return { tenant, namespace };
}

/** @param {string} fullName @returns {Topic} */
export function parseTopic(fullName) {
  const [domain, , tenant, namespace, ...name] = fullName.split("/");
  return { domain: domain.slice(0, -1), tenant, namespace, name: name.join("/") };
}

/** @param {Topic} topic @param {number | string} index @returns {Topic} */
export const partitionOf = (topic, index) => ({
  ...topic,
  name: `${topic.name}-partition-${index}`,
});

/** The partitioned topic that this is a partition of, or else itself. @param {Topic} topic */
export const familyOf = (topic) => ({ ...topic, name: topic.name.replace(/-partition-\d+$/, "") });
