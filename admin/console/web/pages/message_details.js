// All that one message has, what has become of it, and what can be done with it.
import { html, useMemo, useState } from "../vendor/libraries.js";
import { getBlob } from "../lib/api.js";
import { bytes, count, plural } from "../lib/format.js";
import { useGet, useLoaded } from "../lib/load.js";
import {
  FORMAT_NAMES,
  bytesOf,
  hexDump,
  loadMessage,
  messagePath,
  sourceOf,
  valueText,
} from "../lib/message.js";
import { isScalable, isStored, ownTopicPath, parseTopic, queryOf } from "../lib/names.js";
import { topicLink } from "../lib/route.js";
import { useRights } from "../lib/session.js";
import { exactTime } from "../lib/time.js";
import { CopyButton, notifyFailure, saveFile } from "../ui/dialog.js";
import { Code, Json } from "../ui/json.js";
import { Await, Badge, Facts, Problem, Switch, Verbatim, propertyFacts } from "../ui/page.js";
import { askToSendBack } from "./message_transfers.js";
import { askToSend } from "./send.js";

/** @typedef {import("../lib/message.js").Message} Message */
/** @typedef {import("../lib/names.js").Topic} Topic */

/** More than this makes the page slow. */
const MOST_SHOWN_BYTES = 256 * 1024;

/** @type {Record<string, string>} */
const TONES = { acknowledged: "good", delivered: "accent", expired: "warning", aborted: "warning" };

/** @type {Record<string, string>} */
const STATE_NAMES = { done: "acknowledged, expired or skipped" };

/** @param {Message} message */
const linkTo = ({ topic, id }) => `${topicLink(parseTopic(topic))}/messages?${queryOf({ id })}`;

/** @param {{name: string, state: string, redeliveryCount: number, consumer?: {name?: string, address?: string}}} fate
 * @returns {import("../ui/page.js").Fact} */
const fateFact = ({ name, state, redeliveryCount, consumer }) => [
  name,
  html`<${Badge} tone=${TONES[state]}>${STATE_NAMES[state] ?? state}<//>
    ${consumer && html`<span class="part">to ${consumer.name} <span class="muted">${consumer.address?.replace(/^\//, "")}</span></span>`}
    ${redeliveryCount > 0 && html`<span class="muted">redelivered ${plural(redeliveryCount, "time")}</span>`}`,
];

/** @param {{message: Message}} props */
const Fates = ({ message }) =>
  html`<section aria-label="Subscriptions">
    <h3>Subscriptions</h3>
    <${Await} from=${useGet(`${messagePath(message)}/subscriptions`, 1000)}>${(
      /** @type {any} */ { subscriptions, leftOut },
    ) => html`<${Facts} facts=${subscriptions.map(fateFact)} />
      ${subscriptions.length === 0 && html`<p class="muted">The topic has none.</p>`}
      ${leftOut > 0 && html`<p class="muted">And ${count(leftOut)} more.</p>`}`}<//>
  </section>`;

/** @param {{message: Message, stored: boolean}} props */
function Payload({ message, stored }) {
  const { format, cut, problem } = message;
  const [view, setView] = useState(format === "bytes" ? "hex" : "value");
  const views = {
    ...(format !== "bytes" && { value: FORMAT_NAMES[/** @type {"json"} */ (format)] }),
    hex: "Hex",
  };
  const content = useMemo(() => {
    if (view === "hex") return html`<${Code}>${hexDump(bytesOf(message))}<//>`;
    return format === "text" || message.preview !== undefined
      ? html`<${Code}>${valueText(message)}<//>`
      : html`<${Json} text=${valueText(message)} />`;
  }, [message, view]);
  const rest = stored ? "Copy and Download give all of it." : "The broker has not kept the rest.";
  return html`<${Switch} label="Show as" options=${views} value=${view} onChange=${setView} />
    ${problem && html`<p class="remark">${problem}</p>`}
    ${content}
    ${cut && html`<p class="remark">This is only the start of its ${bytes(message.size)}. ${rest}</p>`}`;
}

/** @param {{message: Message, stored: boolean, within?: Topic}} props */
function Actions({ message, stored, within }) {
  const topic = parseTopic(message.topic);
  const may = useRights({ topic: message.topic });
  const available = !message.unreadable && (stored || !message.cut);
  const whole = async () => (message.cut ? loadMessage(message) : message);
  const copied =
    { text: "payload", json: "payload", bytes: "as base64" }[message.format] ?? "value";
  async function download() {
    const payload = stored
      ? await getBlob(`${messagePath(message)}/payload`)
      : new Blob([bytesOf(message)]);
    const ending = { text: "txt", json: "json" }[message.format] ?? "bin";
    saveFile(`${topic.name}-${message.id.replaceAll(":", "_")}.${ending}`, payload);
  }
  /* The partitions that a scalable topic was migrated from take no more messages. */
  const resend = async () =>
    askToSend(within && isScalable(within) ? within : topic, await whole());
  const only = { where: `id = "${message.id}"`, since: Date.parse(message.publishTime) };
  const sendBack = () => askToSendBack(topic, ownTopicPath(topic), only, "This message");
  return html`<div class="buttons">
    ${stored && html`<${CopyButton} label="Copy link" text=${() => new URL(linkTo(message), location.href).href} />`}
    ${
      available &&
      html`<${CopyButton} label="Copy ${copied}" text=${() => whole().then(sourceOf)} />
      <button onClick=${() => download().catch(notifyFailure)}>Download</button>
      ${may.produce && html`<button onClick=${() => resend().catch(notifyFailure)}>Edit and resend</button>`}`
    }
    ${stored && message.properties?.REAL_TOPIC && html`<button onClick=${sendBack}>Send back</button>`}
  </div>`;
}

/** @param {string | undefined} key @param {boolean} [isBase64] */
const keyFact = (key, isBase64) =>
  key !== undefined && html`<${Verbatim} text=${key} />${isBase64 && html` <${Badge}>base64<//>`}`;

/** @param {{message: Message, within?: Topic}} props */
export function MessageDetails({ message: listed, within }) {
  const topic = parseTopic(listed.topic);
  const stored = isStored(topic);
  const key = stored && listed.cut ? messagePath(listed) : null;
  const loaded = useLoaded(key, () => loadMessage(listed, MOST_SHOWN_BYTES));
  const message = loaded.data ?? listed;
  const properties = propertyFacts(message.properties);
  return html`<div class="details">
    <div class="payload">
      <${Problem} error=${loaded.error} />
      <${Payload} message=${message} stored=${stored} />
      <${Actions} message=${message} stored=${stored} within=${within} />
    </div>
    <div>
      <${Facts} facts=${[
        ["Id", stored && html`<a href=${linkTo(message)}>${message.id}</a>`],
        ["Topic", html`<a href=${topicLink(topic)}>${message.topic}</a>`],
        ["Index", message.index],
        ["Key", keyFact(message.key, message.keyIsBase64)],
        ["Ordering key", keyFact(message.orderingKey, message.orderingKeyIsBase64)],
        ["Published", exactTime(message.publishTime)],
        ["Event time", exactTime(message.eventTime)],
        ["Deliver at", exactTime(message.deliverAt)],
        ["Producer", message.producerName],
        ["Sequence id", message.sequenceId],
        ["Schema version", message.schemaVersion],
        ["Chunks", message.chunks],
        ["Replicated from", message.replicatedFrom],
      ]} />
      ${properties.length > 0 && html`<section aria-label="Properties"><h3>Properties</h3><${Facts} facts=${properties} /></section>`}
      ${stored && !message.compacted && html`<${Fates} message=${message} />`}
    </div>
  </div>`;
}
