// Keeping what is on show fresh.
import { useEffect, useState } from "../vendor/libraries.js";
import { changes, get } from "./api.js";

/** The share of the time that one poll may keep the broker busy is at most one in this many. */
const REST_FACTOR = 10;

/** @template T @typedef {{data?: T, error?: import("./api.js").ApiError}} Loaded */

/**
 * A hook. Loads again after every change made from here and, while the page is visible, every
 * `periodMs`. Data stays through a failed attempt, and goes when `key` changes.
 * @template T
 * @param {string | null} key what is loaded; null for nothing
 * @param {() => Promise<T>} load
 * @param {number} [periodMs]
 * @returns {Loaded<T>}
 */
export function useLoaded(key, load, periodMs) {
  const [state, setState] = useState(/** @type {Loaded<T> & {key?: string}} */ ({}));
  const version = changes.use();
  useEffect(() => {
    let timer = 0;
    let wanted = key !== null;
    async function poll(first = false) {
      const started = performance.now();
      if (first || !document.hidden) {
        const outcome = await load().then(
          (data) => ({ data, error: undefined }),
          (error) => ({ error }),
        );
        if (!wanted) return;
        setState((old) => ({ ...(old.key === key ? old : {}), ...outcome, key: key ?? "" }));
      }
      const restMs = REST_FACTOR * (performance.now() - started);
      if (periodMs) timer = setTimeout(poll, Math.min(Math.max(periodMs, restMs), 5 * periodMs));
    }
    if (wanted) poll(true);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, version, periodMs]);
  return state.key === key ? state : {};
}

/** The same for one GET. @param {string | null} path @param {number} [periodMs] @returns {Loaded<any>} */
export const useGet = (path, periodMs) => useLoaded(path, () => get(path ?? ""), periodMs);

/** Waits for the members of a list, and leaves out any that was deleted since it was listed.
 * @template T @param {Promise<T>[]} members @returns {Promise<T[]>} */
export async function unlessGone(members) {
  /** @param {Promise<T>} member */
  const found = (member) =>
    member.then(
      (value) => [value],
      (error) => (error.status === 404 ? [] : Promise.reject(error)),
    );
  return (await Promise.all(members.map(found))).flat();
}
