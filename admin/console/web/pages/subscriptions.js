// A topic's subscriptions and their consumers.
import { html, useState } from "../vendor/libraries.js";
import { change, get } from "../lib/api.js";
import { count, rate } from "../lib/format.js";
import {
  isScalable,
  isStored,
  join,
  ownTopicPath,
  parseTopic,
  partitionOf,
  scalablePath,
  topicPath,
} from "../lib/names.js";
import { time } from "../lib/time.js";
import { ask, askToConfirm, askToDelete } from "../ui/dialog.js";
import { Check, Choices, FieldError, Text, Time } from "../ui/form.js";
import { Badge, Section } from "../ui/page.js";
import { RowButton, Table } from "../ui/table.js";
import { BACKLOG_COLUMN } from "../ui/traffic.js";
import { SubscriptionState } from "./explain.js";

/** @typedef {import("../lib/names.js").Topic} Topic */
/** @typedef {import("../ui/table.js").Column} Column */
/** @typedef {{topic: Topic, partitions: number, name: string}} Subscription */

/** Each costs a request every two seconds. */
const MOST_LIVE_STATES = 20;

const FAR_FUTURE_MS = 2 ** 47;

/** @param {Topic} topic @param {string} name */
const pathOf = (topic, name) =>
  isScalable(topic)
    ? `${scalablePath(topic)}/subscriptions/${join(name)}`
    : `${topicPath(topic)}/subscription/${join(name)}`;

/** @param {{topic: Topic, name: string}} subscription @param {number} [timeMs] */
const resetToTime = ({ topic, name }, timeMs) =>
  change(
    "POST",
    pathOf(topic, name) + (isScalable(topic) ? "/seek?timestamp=" : "/resetcursor/") + timeMs,
  );

const TYPES = { STREAM: "Stream: each key stays in order", QUEUE: "Queue: in any order" };

/** @param {Topic} topic */
const askForSubscription = (topic) =>
  ask({
    title: "New subscription",
    label: "Create",
    body: html`<${Text} name="name" about="exists|name" label="Name" />
      ${isScalable(topic) && html`<${Choices} single name="type" label="Type" options=${TYPES} initial=${["STREAM"]} />`}
      <${Choices} single name="start" label="Start from" initial=${["latest"]}
        options=${{ latest: "The next message", earliest: "The earliest message" }} />`,
    async submit(values) {
      const name = values.required("name");
      const earliest = values.text("start") === "earliest";
      if (isScalable(topic)) {
        const names = await get(`${topicPath(topic)}/subscriptions`);
        /* The broker would accept it again, and the reset would then move it. */
        if (names.includes(name)) throw new FieldError("name", "This subscription exists already");
        await change("PUT", `${pathOf(topic, name)}?type=${values.text("type")}`);
        if (earliest) await resetToTime({ topic, name }, 0);
      } else {
        const start = earliest ? { ledgerId: -1, entryId: -1 } : undefined;
        await change("PUT", pathOf(topic, name), start);
      }
      return `Created ${name}`;
    },
  });

/** @param {Subscription} subscription */
const askToSkip = ({ topic, partitions, name }) =>
  ask({
    title: `Skip messages of ${name}`,
    label: "Skip",
    danger: true,
    body: html`<${Text} name="count" label="Entries to skip" initial="1" hint="From the oldest on. A batch is one entry." />
      ${partitions > 0 && html`<${Text} name="partition" label="Partition" initial="0" hint="From 0 to ${partitions - 1}." />`}`,
    async submit(values) {
      values.required("count");
      const entries = values.positive("count") ?? 0;
      const where = partitions ? partitionOf(topic, values.number("partition") ?? 0) : topic;
      await change("POST", `${pathOf(where, name)}/skip/${entries}`);
      return `Skipped up to ${count(entries)} of ${name}`;
    },
  });

/** A message's id says nothing of where to go in other segments. @param {{topic: Topic}} props */
function ResetFields({ topic }) {
  const [target, setTarget] = useState("earliest");
  const options = {
    earliest: "The earliest message",
    latest: "The next message",
    time: "A time",
    ...(!isScalable(topic) && { id: "A message" }),
  };
  return html`<${Choices} single name="target" label="Go on from" options=${options} initial=${["earliest"]} onChange=${setTarget}
      hint="Its consumers reconnect, and get everything from there on." />
    <div hidden=${target !== "time"}><${Time} name="time" label="Published from" /></div>
    <div hidden=${target !== "id"}><${Text} name="id" about="message|an id" label="Message id" placeholder="12:3:-1" /></div>`;
}

/** The broker finds the message's partition, and refuses an id that names no message.
 * @param {Subscription} subscription @param {string} id */
async function resetToMessage({ topic, name }, id) {
  const [, ledgerId, entryId, batchIndex] = /^(\d+):(\d+)(?::-?\d+(?::(-?\d+))?)?$/.exec(id) ?? [];
  if (!entryId) {
    throw new FieldError("id", "This must be ledger:entry:partition, as the Messages tab shows it");
  }
  const found = await get(`${ownTopicPath(topic)}/messages/${join(id)}/subscriptions`);
  const path = `${pathOf(parseTopic(found.topic), name)}/resetcursor?exact=true`;
  await change("POST", path, { ledgerId, entryId, batchIndex });
}

/** @param {Subscription} subscription */
const askToReset = (subscription) =>
  ask({
    title: `Reset ${subscription.name}`,
    label: "Reset",
    danger: true,
    body: html`<${ResetFields} topic=${subscription.topic} />`,
    async submit(values) {
      const target = values.text("target");
      if (target === "id") {
        await resetToMessage(subscription, values.required("id"));
      } else {
        if (target === "time") values.required("time");
        const timeMs = { earliest: 0, latest: FAR_FUTURE_MS }[target] ?? values.time("time");
        await resetToTime(subscription, timeMs);
      }
      return `Reset ${subscription.name}`;
    },
  });

/** @param {Subscription} subscription */
const askToClear = ({ topic, name }) =>
  askToConfirm({
    title: `Clear the backlog of ${name}`,
    label: "Clear backlog",
    warning: "It skips all the messages that it has not acknowledged.",
    act: () =>
      change("POST", `${pathOf(topic, name)}/${isScalable(topic) ? "skip-all" : "skip_all"}`).then(
        () => `Cleared the backlog of ${name}`,
      ),
  });

/** @param {Subscription} subscription */
const askToUnsubscribe = ({ topic, name }) =>
  askToDelete({
    kind: "subscription",
    name,
    warning: "Messages that were kept only for it will be deleted.",
    extra: isScalable(topic)
      ? html`<p>Its consumers are disconnected.</p>`
      : html`<${Check} name="force" about="consumer" label="Disconnect its consumers, if it has any" />`,
    remove: (values) => change("DELETE", `${pathOf(topic, name)}?force=${values.flag("force")}`),
  });

/** @param {Subscription} row */
const actionsOf = (row) => html`
  ${
    isStored(row.topic) &&
    html`${!isScalable(row.topic) && html`<${RowButton} label="Skip" of=${row.name} onClick=${() => askToSkip(row)} />`}
    <${RowButton} label="Reset" of=${row.name} onClick=${() => askToReset(row)} />
    <${RowButton} label="Clear" of=${row.name} danger onClick=${() => askToClear(row)} />`
  }
  <${RowButton} label="Delete" of=${row.name} danger onClick=${() => askToUnsubscribe(row)} />`;

/** @type {Column[]} */
const COLUMNS = [
  {
    key: "name",
    label: "Subscription",
    cell: (row) => html`${row.name}
      ${row.type && row.type !== "None" && html`<${Badge}>${row.type}<//>`}
      ${row.durable === false && html`<${Badge}>non-durable<//>`}`,
  },
  {
    label: "State",
    cell: (row) =>
      html`<${SubscriptionState} topic=${row.topic} name=${row.name} live=${row.live} />`,
  },
  { key: "consumerCount", label: "Consumers", figure: count },
  { key: "msgRateOut", label: "Out/s", figure: rate },
  BACKLOG_COLUMN,
  { key: "unackedMessages", label: "Unacked", figure: count },
  { key: "msgDelayed", label: "Delayed", figure: count },
  { label: "", cell: (row) => row.may.consume && actionsOf(row) },
];

/** @type {Column[]} */
const CONSUMER_COLUMNS = [
  { key: "consumerName", label: "Consumer" },
  { key: "subscription", label: "Subscription" },
  { key: "address", label: "Address", cell: (row) => row.address?.replace(/^\//, "") },
  { key: "clientVersion", label: "Client" },
  { key: "connectedSince", label: "Since", cell: (row) => time(row.connectedSince) },
  { key: "msgRateOut", label: "Out/s", figure: rate },
  { key: "availablePermits", label: "Permits", figure: count },
  { key: "unackedMessages", label: "Unacked", figure: count },
];

/** A scalable topic's group keeps a member for a while after it has left. @param {{connected?: boolean}} consumer */
const isConnected = ({ connected = true }) => connected;

/** @param {{topic: Topic, partitions: number, subscriptions: Record<string, {consumers: object[]}>, may: import("../lib/session.js").Rights}} props */
export function Subscriptions({ topic, partitions, subscriptions, may }) {
  const entries = Object.entries(subscriptions);
  const live = entries.length <= MOST_LIVE_STATES;
  const rows = entries.map(([name, stats]) => ({
    ...stats,
    topic,
    partitions,
    name,
    live,
    may,
    consumerCount: stats.consumers.filter(isConnected).length,
  }));
  const consumers = entries.flatMap(([subscription, stats]) =>
    stats.consumers.filter(isConnected).map((consumer) => ({ ...consumer, subscription })),
  );
  /* The stats of a scalable topic do not count delayed messages. */
  const columns = COLUMNS.filter(({ key }) => key !== "msgDelayed" || !isScalable(topic));
  const create =
    isStored(topic) &&
    may.consume &&
    html`<button onClick=${() => askForSubscription(topic)}>New subscription</button>`;
  return html`<${Section} title="Subscriptions" actions=${create}>
      <${Table} id="subscriptions" columns=${columns} rows=${rows} empty="No subscriptions yet." />
    <//>
    <${Section} title="Consumers">
      <${Table} id="consumers" columns=${CONSUMER_COLUMNS} rows=${consumers} keyOf=${() => null} empty="No consumer is connected." />
    <//>`;
}
