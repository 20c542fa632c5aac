// A namespace's topics.
import { html, useMemo } from "../vendor/libraries.js";
import { get, namespacePart, parseTopic } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { useLoaded } from "../lib/load.js";
import { setQuery, topicLink, useQuery } from "../lib/route.js";
import { Await, Badge } from "../ui/page.js";
import { RowButton, Search, Table, matches } from "../ui/table.js";
import { TRAFFIC_COLUMNS } from "../ui/traffic.js";
import {
  askForPartitions,
  askForTopic,
  askToDeleteTopic,
  askToUnloadTopic,
} from "./topic_forms.js";

/** @typedef {{name: string, fullName: string, topic: import("../lib/api.js").Topic, partitions?: number}} Row */

/** @type {Record<string, {label: string, has: (row: Row) => boolean}>} */
const KINDS = {
  "": { label: "All", has: () => true },
  persistent: { label: "Persistent", has: (row) => row.topic.domain === "persistent" },
  "non-persistent": { label: "Non-persistent", has: (row) => row.topic.domain !== "persistent" },
  partitioned: { label: "Partitioned", has: (row) => Boolean(row.partitions) },
};

/** @param {{topic: import("../lib/api.js").Topic, partitions?: number}} props */
export const TopicBadges = ({ topic, partitions }) => html`
  ${topic.domain !== "persistent" && html`<${Badge}>non-persistent<//>`}
  ${Boolean(partitions) && html`<${Badge}>${plural(partitions ?? 0, "partition")}<//>`}`;

/** @type {import("../ui/table.js").Column[]} */
const COLUMNS = [
  {
    key: "name",
    label: "Topic",
    cell: (row) =>
      html`<a href=${topicLink(row.topic)}>${row.name}</a><${TopicBadges} topic=${row.topic} partitions=${row.partitions} />`,
  },
  { key: "producers", label: "Producers", figure: count },
  { key: "subscriptions", label: "Subscriptions", figure: count },
  ...TRAFFIC_COLUMNS,
  {
    label: "",
    cell: ({ topic, name, partitions }) => html`
      ${partitions && html`<${RowButton} label="Add partitions" of="to ${name}" onClick=${() => askForPartitions(topic, partitions)} />`}
      <${RowButton} label="Unload" of=${name} onClick=${() => askToUnloadTopic(topic)} />
      <${RowButton} label="Delete" of=${name} danger onClick=${() => askToDeleteTopic(topic, partitions)} />`,
  },
];

/** @param {string} path @returns {Promise<Row[]>} */
const loadRows = async (path) =>
  (await get(path)).map((/** @type {{name: string}} */ row) => {
    const topic = parseTopic(row.name);
    return { ...row, topic, name: topic.name, fullName: row.name };
  });

/** @param {{namespace: import("../lib/api.js").Namespace}} props */
export function TopicList({ namespace }) {
  const path = `/geminga/v1/namespaces/${namespacePart(namespace)}/topics`;
  const loaded = useLoaded(path, () => loadRows(path), 2000);
  const [search, chosen] = [useQuery("q"), useQuery("kind")];
  const kind = Object.hasOwn(KINDS, chosen) ? chosen : "";
  const found = useMemo(
    () => (loaded.data ?? []).filter((row) => matches(row.name, search)),
    [loaded.data, search],
  );
  const rows = useMemo(() => found.filter(KINDS[kind].has), [found, kind]);
  const empty = loaded.data?.length
    ? "Nothing matches."
    : "No topics yet. A client creates one by using it.";
  return html`<div class="toolbar">
      <${Search} label="Search topics" />
      <div class="segments" role="group" aria-label="Kind of topic">
        ${Object.entries(KINDS).map(
          ([name, { label, has }]) =>
            html`<button aria-pressed=${name === kind} onClick=${() => setQuery({ kind: name, page: "" })}>
              ${label} <span class="muted">${count(found.filter(has).length)}</span>
            </button>`,
        )}
      </div>
      <button class="primary end" onClick=${() => askForTopic(namespace)}>New topic</button>
    </div>
    <${Await} from=${loaded}>${() =>
      html`<${Table} columns=${COLUMNS} rows=${rows} empty=${empty} keyOf=${(/** @type {Row} */ row) => row.fullName} />`}<//>`;
}
