// The address after the # holds all that a page shows, so that any link can be shared.
import { namespacePart, topicPart } from "./names.js";
import { Signal } from "./signal.js";

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function read() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  const parts = path.split("/").filter(Boolean).map(decode);
  return { path, parts, query: new URLSearchParams(query) };
}

export const route = new Signal(read());
addEventListener("hashchange", () => route.set(read()));

/**
 * Changes parameters without a new step in the history. An empty value removes one.
 * @param {Record<string, string | number>} values
 */
export function setQuery(values) {
  const { path, query } = read();
  for (const [key, value] of Object.entries(values)) {
    if (value === "") query.delete(key);
    else query.set(key, String(value));
  }
  history.replaceState(history.state, "", `#${path || "/"}${query.size ? `?${query}` : ""}`);
  route.set(read());
}

/** A hook. @param {string} key */
export const useQuery = (key) => route.use().query.get(key) ?? "";

/** @param {import("./names.js").Namespace} namespace */
export const namespaceLink = (namespace) => `#/namespaces/${namespacePart(namespace)}`;

/** @param {import("./names.js").Topic} topic */
export const topicLink = (topic) => `#/topics/${topicPart(topic)}`;
