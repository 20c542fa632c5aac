// A feed holds what a search or a tail has found. It can be stopped, and goes on where it stopped.
import { ApiError, linesOf } from "./api.js";
import { queryOf } from "./names.js";
import { Signal } from "./signal.js";

/** @typedef {import("./message.js").Message} Message */
/** @typedef {Record<(typeof COUNTS)[number], number>} Counts */

/**
 * @typedef {object} Findings
 * @property {Message[]} messages the last of those found, in the order in which they came
 * @property {number} found
 * @property {Counts} counts
 * @property {string[]} notices
 * @property {"running" | "reconnecting" | "stopped" | "paused" | "complete" | "failed"} phase
 *   Its user has `stopped` it, or it has `paused` at the end of a page.
 * @property {boolean} begun whether the broker has reported any progress
 * @property {number} [share] of the bytes that this run has to search, from 0 to 1
 * @property {ApiError} [error]
 */

const COUNTS = /** @type {const} */ (["scanned", "unreadable", "missed", "leftOut"]);
const PAGE_MESSAGES = 50;
const MOST_KEPT = 1000;
const RETRY_MS = 1000;

/** After it has drawn new messages, the page rests this many times as long as that took. */
const REST_FACTOR = 4;

/** A list shows less of a value than this, but a message that was not stored cannot be had again. */
const VALUE_BYTES = { search: 1024, tail: 16 * 1024 };

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {(name: keyof Counts) => number} valueOf */
const countsBy = (valueOf) =>
  /** @type {Counts} */ (Object.fromEntries(COUNTS.map((name) => [name, valueOf(name)])));

/** @extends {Signal<Findings>} */
export class Feed extends Signal {
  #running = new AbortController();
  #place = "";
  #resting = false;

  /** @param {string} scope the path of a topic or a namespace @param {"search" | "tail"} kind @param {Record<string, unknown>} query */
  constructor(scope, kind, query) {
    super({
      messages: [],
      found: 0,
      counts: countsBy(() => 0),
      notices: [],
      phase: "running",
      begun: false,
    });
    this.scope = scope;
    this.kind = kind;
    this.query = query;
  }

  /** @param {Partial<Findings>} news */
  #update = (news) => this.set({ ...this.value, ...news });

  /** A busy topic must not leave the page without time for its user. */
  async #showAtLeisure() {
    if (this.#resting) return;
    this.#resting = true;
    for (let shown; shown !== this.value;) {
      const started = performance.now();
      this.set((shown = this.value));
      await sleep(0);
      await sleep(REST_FACTOR * (performance.now() - started));
    }
    this.#resting = false;
  }

  stop = () => {
    this.#running.abort();
    this.#update({ phase: "stopped" });
  };

  /** Starts it, or goes on. A tail that loses its connection tries again until it is stopped. */
  run = async () => {
    this.#running.abort();
    const { signal } = (this.#running = new AbortController());
    this.#update({ phase: "running", error: undefined, share: undefined });
    while (!signal.aborted) {
      const error = await this.#read(signal).catch((/** @type {ApiError} */ error) => error);
      if (!error || signal.aborted) return;
      if (this.kind === "search" || ![0, 429, 503].includes(error.status)) {
        return this.#update({ phase: "failed", error });
      }
      this.#update({ phase: "reconnecting", error });
      await sleep(RETRY_MS);
    }
  };

  /** Messages count only once a line of progress follows, since that is where it would go on.
   * @param {AbortSignal} signal */
  async #read(signal) {
    const query = queryOf({
      ...this.query,
      [this.kind === "tail" ? "last" : "limit"]: PAGE_MESSAGES,
      valueBytes: VALUE_BYTES[this.kind],
      quoted: true,
      payloads: true,
      continue: this.#place,
    });
    const earlier = this.value.counts;
    /** @type {Message[]} */
    const fresh = [];
    for await (const lines of linesOf("GET", `${this.scope}/${this.kind}?${query}`, signal)) {
      signal.throwIfAborted();
      for (const line of lines.map((text) => JSON.parse(text))) {
        if (line.progress) this.#advance(line.progress, fresh.splice(0), earlier);
        else if (!line.notice) fresh.push(line);
        else this.#update({ notices: [...new Set([...this.value.notices, line.notice])] });
        if (line.progress?.done) return;
      }
    }
    throw new ApiError(0, "The broker has ended its reply early");
  }

  /** @param {any} progress @param {Message[]} fresh @param {Counts} earlier */
  #advance(progress, fresh, earlier) {
    const { messages, found, notices } = this.value;
    this.#place = progress.continue ?? this.#place;
    /** @type {Findings} */
    this.value = {
      notices,
      messages: fresh.length > 0 ? [...messages, ...fresh].slice(-MOST_KEPT) : messages,
      found: found + fresh.length,
      counts: countsBy((name) => earlier[name] + (progress[name] ?? 0)),
      phase: !progress.done ? "running" : progress.complete ? "complete" : "paused",
      begun: true,
      share: progress.totalBytes ? progress.bytes / progress.totalBytes : undefined,
    };
    this.#showAtLeisure();
  }
}
