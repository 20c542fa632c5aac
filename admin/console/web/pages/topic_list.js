// Lists of topics: those of a namespace, and those that a search has found in any.
import { html, useMemo } from "../vendor/libraries.js";
import { count, plural } from "../lib/format.js";
import { useGet } from "../lib/load.js";
import { isScalable, isStored, namespaceName, ownNamespacePath, parseTopic } from "../lib/names.js";
import { namespaceLink, setQuery, topicLink, useQuery } from "../lib/route.js";
import { Await, Badge, Section, Switch } from "../ui/page.js";
import { RowButton, Search, Table, matches } from "../ui/table.js";
import { TRAFFIC_COLUMNS } from "../ui/traffic.js";
import {
  askForPartitions,
  askForTopic,
  askToDeleteTopic,
  askToUnloadTopic,
} from "./topic_forms.js";

/** @typedef {{name: string, fullName: string, topic: import("../lib/names.js").Topic, partitions?: number}} Row */

/** The broker gives no more for one search. */
const MOST_FOUND = 100;

/** @type {Record<string, {label: string, has: (row: Row) => boolean}>} */
const KINDS = {
  "": { label: "All", has: () => true },
  persistent: { label: "Persistent", has: (row) => row.topic.domain === "persistent" },
  "non-persistent": { label: "Non-persistent", has: (row) => !isStored(row.topic) },
  partitioned: { label: "Partitioned", has: (row) => Boolean(row.partitions) },
  scalable: { label: "Scalable", has: (row) => isScalable(row.topic) },
};

/** @param {{topic: import("../lib/names.js").Topic, partitions?: number, segments?: number}} props */
export const TopicBadges = ({ topic, partitions, segments }) => html`
  ${isScalable(topic) && html`<${Badge}>scalable${segments && `, ${plural(segments, "segment")}`}<//>`}
  ${!isStored(topic) && html`<${Badge}>non-persistent<//>`}
  ${Boolean(partitions) && html`<${Badge}>${plural(partitions ?? 0, "partition")}<//>`}`;

/** @type {import("../ui/table.js").Column[]} */
const COLUMNS = [
  {
    key: "name",
    label: "Topic",
    cell: (row) =>
      html`<a href=${topicLink(row.topic)}>${row.name}</a><${TopicBadges} ...${row} />`,
  },
  { key: "producers", label: "Producers", figure: count },
  { key: "subscriptions", label: "Subscriptions", figure: count },
  ...TRAFFIC_COLUMNS,
];

/** @type {import("../ui/table.js").Column} */
const ACTIONS = {
  label: "",
  cell: ({ topic, name, partitions }) => html`
    ${partitions && html`<${RowButton} label="Add partitions" of="to ${name}" onClick=${() => askForPartitions(topic, partitions)} />`}
    <${RowButton} label="Unload" of=${name} onClick=${() => askToUnloadTopic(topic)} />
    <${RowButton} label="Delete" of=${name} danger onClick=${() => askToDeleteTopic(topic, partitions)} />`,
};

/** @type {import("../ui/table.js").Column} */
const NAMESPACE = {
  key: "namespace",
  label: "Namespace",
  cell: (row) => html`<a href=${namespaceLink(row.topic)}>${row.namespace}</a>`,
};

/** A partition's name stands for its topic. @param {string} search */
export const wordsOf = (search) => search.trim().replace(/-partition-\d+$/, "");

/** Whether the search is the topic's name, in its full form or a shorter one. @param {string} fullName @param {string} search */
export const isNamed = (fullName, search) =>
  `/${fullName}`.toLowerCase().endsWith(`/${wordsOf(search).toLowerCase()}`);

/** @param {{name: string}[]} listed @param {string} search @returns {Row[]} */
const rowsOf = (listed, search) =>
  listed.map((row) => {
    const topic = parseTopic(row.name);
    const names = { name: topic.name, fullName: row.name, namespace: namespaceName(topic) };
    return { ...row, ...names, topic, first: isNamed(row.name, search) };
  });

/** @param {Row} row */
const keyOf = (row) => row.fullName;

/** @param {{found: {name: string}[], search: string}} props */
export const FoundTopics = ({ found, search }) =>
  html`<${Section} title="Topics">
    <${Table} id="found" columns=${COLUMNS.toSpliced(1, 0, NAMESPACE)} rows=${rowsOf(found, search)} keyOf=${keyOf} />
    ${found.length >= MOST_FOUND && html`<p class="pager muted">A search shows ${MOST_FOUND} topics at most. Type more to narrow it.</p>`}
  <//>`;

/** @param {{namespace: import("../lib/names.js").Namespace, may: import("../lib/session.js").Rights}} props */
export function TopicList({ namespace, may }) {
  const loaded = useGet(`${ownNamespacePath(namespace)}/topics`, 2000);
  const [search, chosen] = [useQuery("q"), useQuery("kind")];
  const kind = Object.hasOwn(KINDS, chosen) ? chosen : "";
  const found = useMemo(
    () =>
      rowsOf(loaded.data ?? [], search).filter((row) =>
        matches(search.includes("/") ? row.fullName : row.name, wordsOf(search)),
      ),
    [loaded.data, search],
  );
  const rows = useMemo(() => found.filter(KINDS[kind].has), [found, kind]);
  const empty = loaded.data?.length
    ? "Nothing matches."
    : "No topics yet. A client creates one by using it.";
  const kinds = Object.entries(KINDS).map(([name, { label, has }]) => [
    name,
    html`${label} <span class="muted">${count(found.filter(has).length)}</span>`,
  ]);
  return html`<div class="toolbar">
      <${Search} label="Search topics" />
      <${Switch} label="Kind of topic" options=${Object.fromEntries(kinds)} value=${kind}
        onChange=${(/** @type {string} */ kind) => setQuery({ kind, page: "" })} />
      ${may.administer && html`<button class="primary end" onClick=${() => askForTopic(namespace)}>New topic</button>`}
    </div>
    <${Await} from=${loaded}>${() =>
      html`<${Table} columns=${may.administer ? [...COLUMNS, ACTIONS] : COLUMNS} rows=${rows} empty=${empty} keyOf=${keyOf} />`}<//>`;
}
