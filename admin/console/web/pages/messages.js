// Browsing and tailing a topic.
import { html, useEffect, useState } from "../vendor/libraries.js";
import { changes, familyOf, partitionOf } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { FORMATS } from "../lib/payload.js";
import { route, setQuery, useQuery } from "../lib/route.js";
import { ask, notify } from "../ui/dialog.js";
import { FieldError, Text } from "../ui/form.js";
import { Await } from "../ui/page.js";
import { Search } from "../ui/table.js";
import { MessageList, isMatch } from "./message_list.js";
import { PAGE_MESSAGES, findOlder, usePassing, useStored } from "./message_sources.js";
import { useSchemas } from "./schemas.js";

/** @typedef {import("../lib/api.js").Topic} Topic */
/** @typedef {import("./message_sources.js").Page} Page */
/** @typedef {import("./message_list.js").View} View */

/** The parameters that say where a page starts. Without any, it is the latest. */
const NO_START = { from: "", id: "", publishTime: "" };

/** Beyond these, the partitions are not merged, and not all on offer. */
const MOST_MERGED = 16;
const MOST_OFFERED = 1000;

/** @param {Record<string, string | number>} start */
const goTo = (start) => setQuery({ ...NO_START, tail: "", ...start });

/** @param {number} partitions */
const askWhere = (partitions) =>
  ask({
    title: "Go to a message",
    label: "Go",
    body: html`<${Text} name="place" label="Its id or index" placeholder="12:3:-1, or 1500" />
      <${Text} name="time" type="datetime-local" label="Or the first published from" />`,
    async submit(values) {
      const place = values.text("place").replaceAll(",", "");
      const partition = Number(place.split(":")[2] ?? -1);
      if (/^\d+$/.test(place)) goTo({ from: place });
      else if (/^\d+(:-?\d+){1,3}$/.test(place))
        goTo({ id: place, ...(partitions > 0 && partition >= 0 && { partition }) });
      else if (!place && values.text("time"))
        goTo({ publishTime: Date.parse(values.text("time")) });
      else throw new FieldError("place", "Give an id such as 12:3:-1, an index or a time");
    },
  });

/** @param {{label: string, name: string, options: string[][], value: string, also?: object}} props */
const Picker = ({ label, name, options, value, also }) =>
  html`<select aria-label=${label} value=${value} onChange=${(/** @type {any} */ event) => setQuery({ ...also, [name]: event.target.value })}>
    ${options.map(([value, text]) => html`<option value=${value}>${text}</option>`)}
  </select>`;

/** @param {{view: View, tailing: boolean, onTail: () => void, children?: import("../ui/page.js").Children}} props */
const Toolbar = ({ view, tailing, onTail, children }) =>
  html`<div class="toolbar">
    <${Search} label="Filter these messages" />
    <${Picker} label="Format" name="format" options=${Object.entries(FORMATS)} value=${view.format} />
    ${children}
    <button class="tail end" aria-pressed=${tailing} onClick=${onTail}>Tail</button>
  </div>`;

/** Goes to the page that ends in the next older match. Leaving the page stops it.
 * @param {{topic: Topic, view: View, search: string, first: number, from: number}} props */
function FindOlder({ topic, view, search, first, from }) {
  const [busy, setBusy] = useState(false);
  useEffect(() => {
    if (!busy) return undefined;
    const running = new AbortController();
    findOlder(topic, first, from, (message) => isMatch(message, view, search), running.signal)
      .then(({ found, reached }) => {
        if (found) return goTo({ from: Math.max(first, found.index + 1 - PAGE_MESSAGES) });
        if (reached <= first) return notify("No older message matches");
        notify(`No match back to index ${count(reached)}. Find older goes on from there`);
        return goTo({ from: reached });
      })
      .catch((error) => running.signal.aborted || notify(error.message, true))
      .finally(() => running.signal.aborted || setBusy(false));
    return () => running.abort();
  }, [busy, search]);
  return html`<button aria-busy=${busy} disabled=${from <= first} onClick=${() => setBusy(!busy)}>${busy ? "Stop" : "Find older"}</button>`;
}

/** @param {{page: Page, topic: Topic, view: View, search: string}} props */
function Paging({ page: { first = 0, end, from = 0, next = 0 }, ...finding }) {
  const toLatest = () => {
    goTo({});
    changes.set(changes.value + 1);
  };
  return html`<div class="pager">
    <span class="muted">
      ${
        end === undefined
          ? "From every partition. Choose one to page through it."
          : next > from &&
            `Indexes ${count(from)}–${count(next - 1)} · ${plural(end - first, "message")} stored`
      }
    </span>
    ${finding.search && end !== undefined && html`<${FindOlder} ...${finding} first=${first} from=${from} />`}
    <button onClick=${toLatest}>Latest</button>
    ${
      end !== undefined &&
      html`<button disabled=${next >= end} onClick=${() => goTo({ from: next })}>Newer</button>
      <button disabled=${from <= first} onClick=${() => goTo({ from: Math.max(first, from - PAGE_MESSAGES) })}>Older</button>`
    }
    <button disabled=${end !== undefined && from <= first} onClick=${() => goTo({ from: 0 })}>Earliest</button>
  </div>`;
}

/** @param {{view: View, partitions: number}} props */
function Stored({ view, partitions }) {
  const { query } = route.use();
  const start = Object.fromEntries([...query].filter(([key]) => Object.hasOwn(NO_START, key)));
  const tailing = query.has("tail");
  const search = query.get("q") ?? "";
  const merged = partitions <= MOST_MERGED;
  const partition = query.get("partition") ?? (merged ? "" : "0");
  const indexes = Array.from({ length: Math.min(partitions, MOST_OFFERED) }, (_, index) =>
    String(index),
  );
  const topics = partitions
    ? (partition ? [partition] : indexes).map((index) => partitionOf(view.topic, index))
    : [view.topic];
  const options = [
    ...(merged ? [["", "All partitions"]] : []),
    ...indexes.map((index) => [index, `Partition ${index}`]),
  ];
  const empty = tailing
    ? "Waiting for messages…"
    : Object.keys(start).length > 0
      ? "There are no messages from there on."
      : "No messages are stored. Those that every subscription has acknowledged stay only as long as retention says.";
  return html`<${Toolbar} view=${view} tailing=${tailing} onTail=${() => goTo({ tail: tailing ? "" : "true" })}>
      ${partitions > 0 && html`<${Picker} label="Partition" name="partition" options=${options} value=${partition} also=${NO_START} />`}
      <button onClick=${() => askWhere(partitions)}>Go to…</button>
    <//>
    <${Await} from=${useStored(topics, start, tailing)}>${(/** @type {Page} */ page) => html`
      <${Paging} page=${page} topic=${topics[0]} view=${view} search=${search} />
      <${MessageList} messages=${page.messages} view=${view} search=${search} openId=${start.id ?? ""} empty=${empty} />`}<//>`;
}

/** @param {{view: View}} props */
function Passing({ view }) {
  const [tailing, search] = [useQuery("tail") !== "", useQuery("q")];
  const empty = tailing
    ? "Waiting for messages…"
    : "A non-persistent topic stores nothing. Tail joins it as a reader, to see messages as they pass.";
  return html`<${Toolbar} view=${view} tailing=${tailing} onTail=${() => setQuery({ tail: tailing ? "" : "true" })} />
    <${Await} from=${usePassing(view.topic, tailing)}>${(/** @type {Page} */ page) =>
      html`<${MessageList} messages=${page.messages} view=${view} search=${search} openId="" empty=${empty} />`}<//>`;
}

/** @param {{topic: Topic, partitions: number}} props */
export function Messages({ topic, partitions }) {
  const schemas = useSchemas(familyOf(topic)).data ?? [];
  const view = {
    topic,
    partitioned: partitions > 0,
    format: useQuery("format") || "auto",
    schemas,
  };
  return topic.domain === "persistent"
    ? html`<${Stored} view=${view} partitions=${partitions} />`
    : html`<${Passing} view=${view} />`;
}
