// Where the Messages tab gets its messages. Each source gives them the newest first.
import { useEffect, useRef, useState } from "../vendor/libraries.js";
import { ApiError, get, token, topicPart, urlOf } from "../lib/api.js";
import { useLoaded } from "../lib/load.js";

/** @typedef {import("../lib/api.js").Topic} Topic */
/** @typedef {Record<string, any> & {payload?: string, publishTime: string, index: number}} Message */
/** @typedef {{messages: Message[], first?: number, end?: number, from?: number, next?: number}} Page */

export const PAGE_MESSAGES = 50;
const MOST_TAILED = 200;
const TAIL_MS = 500;
const SEARCH_STEP = 1000;
const MOST_SEARCHED = 50_000;

/** @param {Topic} topic @param {Record<string, string | number>} query @returns {Promise<Required<Page>>} */
export function loadPage(topic, query) {
  const search = new URLSearchParams(
    Object.entries(query).map(([key, value]) => [key, String(value)]),
  );
  return get(`/geminga/v1/topics/${topicPart(topic)}/messages?${search}`);
}

/**
 * Looks for the latest message that passes `test`, from before the index `end` back towards `first`.
 * @param {Topic} topic @param {number} first @param {number} end
 * @param {(message: Message) => boolean} test @param {AbortSignal} signal
 * @returns {Promise<{found?: Message, reached: number}>}
 */
export async function findOlder(topic, first, end, test, signal) {
  const lowest = Math.max(first, end - MOST_SEARCHED);
  let found;
  while (!found && end > lowest) {
    const start = Math.max(lowest, end - SEARCH_STEP);
    /* A page of large messages ends early. */
    for (let from = start; from < end;) {
      const page = await loadPage(topic, { from, limit: end - from });
      signal.throwIfAborted();
      found = page.messages.findLast((message) => message.index < end && test(message)) ?? found;
      from = Math.max(page.next, from + 1);
    }
    end = start;
  }
  return { found, reached: end };
}

/** Keeps the order of each. @param {Message[][]} lists each the oldest first @param {number} most */
function merge(lists, most) {
  const merged = [];
  const rests = lists.map((list) => [...list]).filter((list) => list.length > 0);
  const latest = (/** @type {Message[]} */ list) => list.at(-1)?.publishTime ?? "";
  while (merged.length < most && rests.some((list) => list.length > 0)) {
    const newest = rests
      .filter((list) => list.length > 0)
      .reduce((a, b) => (latest(b) > latest(a) ? b : a));
    merged.push(.../** @type {Message[]} */ (newest.splice(-1)));
  }
  return merged;
}

/**
 * Adds what is new to `known`. A tail that cannot keep up leaps to the latest.
 * @param {Topic} topic @param {Required<Page>} [known]
 */
async function follow(topic, known) {
  const page = known && (await loadPage(topic, { from: known.next, limit: MOST_TAILED }));
  if (!known || !page || page.from !== known.next || page.end - page.next > MOST_TAILED) {
    return loadPage(topic, { limit: PAGE_MESSAGES });
  }
  return { ...page, messages: [...known.messages, ...page.messages].slice(-MOST_TAILED) };
}

/**
 * A hook, for stored messages. This touches no subscription.
 * @param {Topic[]} topics @param {Record<string, string>} start @param {boolean} tailing
 * @returns {import("../lib/load.js").Loaded<Page>}
 */
export function useStored(topics, start, tailing) {
  const key = JSON.stringify([topics, start]);
  const known = useRef({ key, pages: /** @type {Required<Page>[]} */ ([]) });
  async function load() {
    const earlier = known.current.key === key ? known.current.pages : [];
    const pages = await Promise.all(
      topics.map((topic, place) =>
        Object.keys(start).length > 0
          ? loadPage(topic, { ...start, limit: PAGE_MESSAGES })
          : follow(topic, earlier[place]),
      ),
    );
    known.current = { key, pages };
    const messages = merge(
      pages.map((page) => page.messages),
      MOST_TAILED,
    );
    return pages.length > 1
      ? { messages }
      : { ...pages[0], from: messages.at(-1)?.index ?? pages[0].from, messages };
  }
  return useLoaded(key, load, tailing ? TAIL_MS : undefined);
}

/**
 * A hook, for a non-persistent topic, whose messages only a connected reader sees.
 * @param {Topic} topic @param {boolean} tailing
 * @returns {import("../lib/load.js").Loaded<Page>}
 */
export function usePassing(topic, tailing) {
  const [messages, setMessages] = useState(/** @type {Message[]} */ ([]));
  const [error, setError] = useState(/** @type {ApiError | undefined} */ (undefined));
  const seen = useRef(0);
  useEffect(() => {
    if (!tailing) return undefined;
    const url = urlOf(`/ws/v2/reader/${topicPart(topic)}?readerName=console`);
    url.protocol = url.protocol.replace("http", "ws");
    if (token.value) url.searchParams.set("token", token.value);
    const socket = new WebSocket(url);
    /** @type {Message[]} */
    const fresh = [];
    socket.onopen = () => setError(undefined);
    socket.onclose = ({ reason }) =>
      setError(new ApiError(0, reason || "The broker closed the reader, or refused it"));
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      fresh.push({ ...message, index: seen.current++, size: atob(message.payload).length });
      fresh.splice(0, fresh.length - MOST_TAILED);
      socket.send(JSON.stringify({ messageId: message.messageId }));
    };
    const timer = setInterval(() => {
      const added = fresh.splice(0).reverse();
      if (added.length > 0) setMessages((old) => [...added, ...old].slice(0, MOST_TAILED));
    }, TAIL_MS);
    return () => {
      clearInterval(timer);
      socket.onclose = null;
      socket.close();
    };
  }, [tailing]);
  return { data: { messages }, error };
}
