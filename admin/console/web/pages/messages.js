// Searching and tailing a topic or a namespace. The broker does both, and touches no subscription.
import { html, useEffect, useMemo, useRef, useState } from "../vendor/libraries.js";
import { changes } from "../lib/api.js";
import { Feed } from "../lib/feed.js";
import { count, plural } from "../lib/format.js";
import { isStored, ownNamespacePath, ownTopicPath, partitionOf } from "../lib/names.js";
import { route, setQuery } from "../lib/route.js";
import { Empty, Problem, Switch } from "../ui/page.js";
import { Search } from "../ui/table.js";
import { FIELDS, Filters, askWhereToGo, faultIn, filtersOf } from "./message_filters.js";
import { MessageList } from "./message_list.js";
import { askToImport, askToSendBack, exportMessages } from "./message_transfers.js";

/** @typedef {import("../lib/names.js").Topic} Topic */
/** @typedef {import("../lib/feed.js").Findings} Findings */

const MOST_PARTITIONS_OFFERED = 1000;

/** A search waits this long for the next letter. */
const TYPING_MS = 200;

/** A hook. It runs a new feed whenever `key` changes, and shows the old one until that has begun.
 * @param {string} key @param {() => Feed} make @param {boolean} wanted */
function useFeed(key, make, wanted) {
  const feed = useMemo(make, [key]);
  const findings = feed.use();
  const shown = useRef({ kind: feed.kind, findings });
  if (findings.begun || findings.phase !== "running" || !wanted) {
    shown.current = { kind: feed.kind, findings };
  }
  const typed = useRef(feed.query.text);
  useEffect(() => {
    const timer = setTimeout(
      () => wanted && feed.value.phase === "running" && feed.run(),
      typed.current === feed.query.text ? 0 : TYPING_MS,
    );
    typed.current = feed.query.text;
    return () => (clearTimeout(timer), feed.stop());
  }, [feed, wanted]);
  const { kind, findings: old } = shown.current;
  const messages = kind === "tail" ? old.messages.toReversed() : old.messages;
  return { feed, findings, messages };
}

/** A hook. A browser has six connections to the broker for all its tabs, so a tail that can catch
 * up later gives its own back while it is hidden. @param {Feed} feed @param {boolean} canCatchUp */
function useRestWhileHidden(feed, canCatchUp) {
  useEffect(() => {
    let resting = false;
    function onChange() {
      if (resting) feed.run();
      resting = document.hidden && ["running", "reconnecting"].includes(feed.value.phase);
      if (resting) feed.stop();
    }
    if (canCatchUp) document.addEventListener("visibilitychange", onChange);
    return () => document.removeEventListener("visibilitychange", onChange);
  }, [feed, canCatchUp]);
}

/** @param {Findings} findings @param {boolean} tailing @param {boolean} filtered */
function summaryOf({ phase, found, counts, begun }, tailing, filtered) {
  const sum = filtered
    ? `${count(found)} found among ${plural(counts.scanned, "message")}`
    : plural(found, "message");
  const lead = tailing
    ? { running: begun ? "Live" : "Connecting", reconnecting: "Reconnecting", stopped: "Paused" }
    : { running: "Searching", stopped: "Stopped" };
  const state = /** @type {Record<string, string | undefined>} */ (lead)[phase];
  return state ? `${state}: ${sum}` : phase === "complete" ? `${sum} in all` : `${sum} so far`;
}

/** Whatever the list lacks. @param {Findings} findings */
const remarksOn = ({ counts, notices, found, messages }) =>
  [
    counts.leftOut > 0 && `Left out, for coming too fast: ${plural(counts.leftOut, "message")}.`,
    counts.missed > 0 && `Gone before they could be read: ${plural(counts.missed, "message")}.`,
    counts.unreadable > 0 &&
      `Could not be read to filter them: ${plural(counts.unreadable, "message")}.`,
    found > messages.length &&
      `The list keeps ${count(messages.length)}, and has dropped the ${count(found - messages.length)} that it showed first.`,
    ...notices.map((notice) => `${notice}.`),
  ].filter(Boolean);

/** @param {{feed: Feed, filtered: boolean, onRefresh: () => void, children?: import("../ui/page.js").Children}} props */
function Progress({ feed, filtered, onRefresh, children }) {
  const { phase, begun, share, error } = feed.value;
  const remarks = remarksOn(feed.value).join(" ");
  const tailing = feed.kind === "tail";
  const active = phase === "running" || phase === "reconnecting";
  const broken = phase === "failed" && (!error?.status || error.status >= 429);
  return html`<div class="pager">
      <span class="muted" role="status" aria-live=${active ? "off" : "polite"}>
        ${(begun || phase !== "failed") && summaryOf(feed.value, tailing, filtered)}
        ${active && !tailing && html`<progress class="loading" aria-label="Searched" value=${share ?? 0} />`}
      </span>
      ${active && html`<button onClick=${feed.stop}>${tailing ? "Pause" : "Stop"}</button>`}
      ${(phase === "stopped" || broken) && html`<button onClick=${feed.run}>Continue</button>`}
      ${!active && !tailing && html`<button onClick=${onRefresh}>Refresh</button>`}
      ${children}
    </div>
    ${remarks && html`<p class="remark">${remarks}</p>`}`;
}

/** @param {Findings} findings @param {{tailing: boolean, filtered: boolean, stored: boolean}} mode */
function whyEmpty({ phase }, { tailing, filtered, stored }) {
  if (tailing) return "Waiting for messages…";
  if (!stored) return "A non-persistent topic stores nothing. Tail shows messages as they pass.";
  if (phase !== "complete") return "Nothing has been found so far.";
  return filtered
    ? "No message matches."
    : "No messages are stored. Those that every subscription has acknowledged stay only as long as retention says.";
}

/** @param {{partitions: number, value: string}} props */
const PartitionPicker = ({ partitions, value }) =>
  html`<select aria-label="Partition" value=${value} onChange=${(/** @type {any} */ event) => setQuery({ id: "", partition: event.target.value })}>
    <option value="">All partitions</option>
    ${Array.from(
      { length: Math.min(partitions, MOST_PARTITIONS_OFFERED) },
      (_, index) => html`<option value=${index}>Partition ${index}</option>`,
    )}
  </select>`;

/** Without a `topic`, it covers the namespace.
 * @param {{namespace: import("../lib/names.js").Namespace, topic?: Topic, partitions?: number, may: import("../lib/session.js").Rights}} props */
export function Messages({ namespace, topic, partitions = 0, may }) {
  const { query } = route.use();
  const tailing = query.has("tail");
  const stored = !topic || isStored(topic);
  const partition = (partitions > 0 && query.get("partition")) || "";
  const part = topic && partition ? partitionOf(topic, partition) : topic;
  const scope = part ? ownTopicPath(part) : ownNamespacePath(namespace);
  const order = query.get("order") === "oldest" ? "oldest" : "newest";
  const start = topic && !tailing ? query.get("id") : null;
  const filters = filtersOf(query, { tailing });
  const filtered = Object.values(filters).some(Boolean);

  const [round, setRound] = useState(0);
  const refresh = () => setRound((round) => round + 1);
  const { feed, findings, messages } = useFeed(
    `${scope} ${query} ${round}`,
    () =>
      tailing
        ? new Feed(scope, "tail", filters)
        : new Feed(scope, "search", { ...filters, order, start }),
    stored || tailing,
  );
  useRestWhileHidden(feed, tailing && stored && Boolean(topic));
  /* What is sent from here shows at once in the latest messages. A search keeps its findings. */
  const version = changes.use();
  const seen = useRef(version);
  useEffect(() => {
    if (seen.current !== version && !tailing && !filtered && !start) refresh();
    seen.current = version;
  }, [version]);

  const fieldsInUse = FIELDS.filter((name) => query.has(name)).length;
  const [chosen, setChosen] = useState(/** @type {boolean | undefined} */ (undefined));
  const fault = findings.error?.status === 400 ? faultIn(findings.error) : undefined;
  const showsFilters = Boolean(fault) || (chosen ?? fieldsInUse > 0);
  const which = filtered ? "Each message that matches" : "Each message";
  const hasDeadLetters =
    topic && (/-DLQ$/.test(topic.name) || messages.some((m) => m.properties?.REAL_TOPIC));
  return html`<div class="toolbar">
      <${Search} label="Search keys, properties and values" resets="id" />
      <button aria-expanded=${showsFilters} onClick=${() => setChosen(!showsFilters)}>Filters${fieldsInUse > 0 && ` (${fieldsInUse})`}</button>
      ${partitions > 0 && html`<${PartitionPicker} partitions=${partitions} value=${partition} />`}
      ${
        stored &&
        html`<${Switch} label="Order" options=${{ newest: "Newest first", oldest: "Oldest first" }} value=${tailing ? "newest" : order}
          onChange=${(/** @type {string} */ order) => setQuery({ order: order === "newest" ? "" : order, tail: "" })} />`
      }
      ${topic && stored && html`<button onClick=${askWhereToGo}>Go to…</button>`}
      <button class="tail end" aria-pressed=${tailing} onClick=${() => setQuery({ tail: tailing ? "" : "true", id: "" })}>Tail</button>
    </div>
    ${showsFilters && html`<${Filters} query=${query} tailing=${tailing} fault=${fault} onApply=${() => (setChosen(true), refresh())} />`}
    ${
      start &&
      html`<p class="remark start">This list starts at message ${start}.
        <button class="quiet" onClick=${() => setQuery({ id: "" })}>Show all</button></p>`
    }
    ${
      (stored || tailing) &&
      html`<${Progress} feed=${feed} filtered=${filtered} onRefresh=${refresh}>
        ${topic && stored && hasDeadLetters && html`<button onClick=${() => askToSendBack(topic, scope, filters, which)}>Send back…</button>`}
        ${topic && stored && html`<button onClick=${() => exportMessages(topic, scope, filters)}>Export</button>`}
        ${part && may.produce && html`<button onClick=${() => askToImport(part)}>Import…</button>`}
      <//>`
    }
    <${Problem} error=${!fault && (findings.phase === "failed" || findings.error?.status) ? findings.error : undefined} />
    <div aria-busy=${!findings.begun && findings.phase === "running" && (stored || tailing)}>
      ${
        messages.length > 0
          ? html`<${MessageList} key=${findings.begun ? start : undefined} messages=${messages} within=${topic} openFirst=${Boolean(start) && findings.begun} />`
          : findings.phase !== "failed" &&
            html`<${Empty}>${whyEmpty(findings, { tailing, filtered, stored })}<//>`
      }
    </div>
    ${
      findings.phase === "paused" &&
      html`<div class="more"><button onClick=${feed.run}>${order === "newest" ? "Show older" : "Show newer"}</button></div>`
    }`;
}
