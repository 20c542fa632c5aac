// A topic's page, and its overview.
import { html } from "../vendor/libraries.js";
import { get } from "../lib/api.js";
import { bytes, rate, throughput } from "../lib/format.js";
import { useGet, useLoaded } from "../lib/load.js";
import {
  familyOf,
  isScalable,
  isStored,
  scalablePath,
  namespaceName,
  ownTopicPath,
  parseTopic,
  topicName,
  topicPath,
} from "../lib/names.js";
import { namespaceLink, topicLink } from "../lib/route.js";
import { useRights } from "../lib/session.js";
import { time } from "../lib/time.js";
import { Await, Heading, Section, Tabs } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { Plots, TRAFFIC_COLUMNS } from "../ui/traffic.js";
import { TopicReasons } from "./explain.js";
import { Messages } from "./messages.js";
import { Policies } from "./policies.js";
import { Schemas } from "./schemas.js";
import { Segments } from "./segments.js";
import { askToSend } from "./send.js";
import { Subscriptions } from "./subscriptions.js";
import { askForPartitions, askToDeleteTopic, askToUnloadTopic } from "./topic_forms.js";
import { TopicBadges } from "./topic_list.js";

/** @typedef {import("../lib/names.js").Topic} Topic */
/** @typedef {import("../ui/table.js").Column} Column */
/** @typedef {{topic: Topic, partitions: number, may: import("../lib/session.js").Rights}} Subject */

/** Beyond this, the stats of each partition are too much to load every second. */
const MOST_LISTED_PARTITIONS = 256;

/** @type {Column[]} */
const PRODUCER_COLUMNS = [
  { key: "producerName", label: "Producer" },
  { key: "address", label: "Address", cell: (row) => row.address?.replace(/^\//, "") },
  { key: "clientVersion", label: "Client" },
  { key: "connectedSince", label: "Since", cell: (row) => time(row.connectedSince) },
  { key: "msgRateIn", label: "In/s", figure: rate },
  { key: "msgThroughputIn", label: "Throughput", figure: throughput },
  { key: "averageMsgSize", label: "Mean size", figure: bytes },
];

/** @type {Column[]} */
const PARTITION_COLUMNS = [
  {
    key: "name",
    label: "Partition",
    cell: (row) => html`<a href=${topicLink(row.topic)}>${row.name}</a>`,
  },
  ...TRAFFIC_COLUMNS,
];

/** @param {{subscriptions: Record<string, {msgBacklog: number}>}} stats */
const withBacklog = (stats) => ({
  ...stats,
  msgBacklog: Object.values(stats.subscriptions).reduce(
    (sum, { msgBacklog }) => sum + msgBacklog,
    0,
  ),
});

/** @param {Record<string, any>} partitions */
const partitionRows = (partitions) =>
  Object.entries(partitions).map(([fullName, stats]) => {
    const topic = parseTopic(fullName);
    return { ...withBacklog(stats), topic, name: topic.name };
  });

/** A scalable topic's stats have other names for some figures. @param {Record<string, any>} stats */
const withThroughput = (stats) => ({
  ...stats,
  msgThroughputIn: stats.byteRateIn,
  msgThroughputOut: stats.byteRateOut,
});

/** Its stats in the shape of any topic's, with its segments. @param {Topic} topic */
async function loadScalable(topic) {
  const path = scalablePath(topic);
  const [layout, stats] = await Promise.all([get(path), get(`${path}/stats`)]);
  const subscriptions = Object.values(stats.subscriptions);
  const segments = Object.entries(layout.segments).map(([id, segment]) => ({
    ...stats.layout.segments[id],
    ...segment,
    backlog: subscriptions.reduce((sum, { segments }) => sum + (segments[id]?.msgBacklog ?? 0), 0),
  }));
  return { ...withThroughput(stats), publishers: stats.producers.map(withThroughput), segments };
}

/** @param {Subject} props */
function Overview({ topic, partitions, may }) {
  const listed = partitions > 0 && partitions <= MOST_LISTED_PARTITIONS;
  const path =
    topicPath(topic) + (partitions ? `/partitioned-stats?perPartition=${listed}` : "/stats");
  const load = () => (isScalable(topic) ? loadScalable(topic) : get(path)).then(withBacklog);
  return html`<${Await} from=${useLoaded(path, load, 1000)}>${(/** @type {any} */ stats) => html`
    <${Plots} subject=${topicPath(topic)} figures=${stats} />
    ${isScalable(topic) && html`<${Segments} topic=${topic} segments=${stats.segments} mayChange=${may.administer} />`}
    <${TopicReasons} topic=${topic} about="producers" title="Why producers are held" />
    <${Subscriptions} topic=${topic} partitions=${partitions} subscriptions=${stats.subscriptions} may=${may} />
    <${Section} title="Producers">
      <${Table} id="producers" columns=${PRODUCER_COLUMNS} rows=${listed ? partitionRows(stats.partitions).flatMap((/** @type {any} */ row) => row.publishers) : stats.publishers} keyOf=${() => null} empty="No producer is connected." />
    <//>
    ${
      listed &&
      html`<${Section} title="Partitions">
      <${Table} id="partitions" columns=${PARTITION_COLUMNS} rows=${partitionRows(stats.partitions)} />
    <//>`
    }
    <${TopicReasons} topic=${topic} about="storage" title="What keeps its messages" />`}<//>`;
}

/** @param {Subject & {tab: string}} props */
function Tab({ tab, ...subject }) {
  const family = familyOf(subject.topic);
  if (tab === "messages") return html`<${Messages} namespace=${family} ...${subject} />`;
  if (tab === "schemas") return html`<${Schemas} topic=${family} />`;
  if (tab === "policies")
    return html`<${Policies} level="topic" path="${ownTopicPath(family)}/policies" />`;
  return html`<${Overview} ...${subject} />`;
}

/** @param {Subject & {onDeleted: () => unknown}} props */
const Actions = ({ topic, partitions, may, onDeleted }) => html`
  ${
    may.administer &&
    html`${partitions > 0 && html`<button onClick=${() => askForPartitions(topic, partitions)}>Add partitions</button>`}
    <button onClick=${() => askToUnloadTopic(topic)}>Unload</button>
    ${
      familyOf(topic).name === topic.name &&
      html`<button class="danger" onClick=${() => askToDeleteTopic(topic, partitions, onDeleted)}>Delete topic</button>`
    }`
  }
  ${may.produce && html`<button class="primary" onClick=${() => askToSend(topic)}>Send message</button>`}`;

/** @param {{topic: Topic, tab: string}} props */
export function TopicPage({ topic, tab }) {
  const loaded = useGet(
    isScalable(topic) ? scalablePath(topic) : `${topicPath(topic)}/partitions`,
    5000,
  );
  const may = useRights({ topic: topicName(topic) });
  const subject = { topic, partitions: loaded.data?.partitions, may };
  const list = `${namespaceLink(topic)}/topics`;
  const family = familyOf(topic);
  const trail = [
    ["Namespaces", "#/"],
    [namespaceName(topic), list],
  ];
  if (family.name !== topic.name) trail.push([family.name, topicLink(family)]);
  const tabs = {
    "": "Overview",
    ...(may.consume && { messages: "Messages" }),
    schemas: "Schemas",
    ...(may.administer && { policies: "Policies" }),
  };
  /* A non-persistent topic comes and goes with its clients, and a tail outlasts that. */
  const lasts = tab === "messages" && !isStored(topic) && loaded.error?.status === 404;
  return html`<${Heading} title=${topic.name} trail=${trail} badges=${html`<${TopicBadges} ...${subject} />`}>
      ${loaded.data && !loaded.error?.status && html`<${Actions} ...${subject} onDeleted=${() => (location.hash = list)} />`}
    <//>
    <${Tabs} base=${topicLink(topic)} tabs=${tabs} current=${tab} />
    <${Await} from=${lasts ? { data: null } : loaded}>${() => html`<${Tab} ...${subject} tab=${tab} />`}<//>`;
}
