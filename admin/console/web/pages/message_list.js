// Messages, a line each, which open to show all that they have.
import { html, useMemo, useState } from "../vendor/libraries.js";
import { partitionOf } from "../lib/api.js";
import { bytes, count, time } from "../lib/format.js";
import { renderPayload } from "../lib/payload.js";
import { topicLink } from "../lib/route.js";
import { CopyButton, notify } from "../ui/dialog.js";
import { Json } from "../ui/json.js";
import { Badge, Empty, Facts } from "../ui/page.js";
import { matches } from "../ui/table.js";
import { loadPage } from "./message_sources.js";

/** @typedef {import("./message_sources.js").Message} Message */
/** @typedef {import("../lib/payload.js").Schema} Schema */
/** @typedef {{topic: import("../lib/api.js").Topic, partitioned: boolean, format: string, schemas: Schema[]}} View */

const PREVIEW_LENGTH = 200;
const MOST_PAYLOAD_BYTES = 8 * 2 ** 20;

/** @type {WeakMap<Message, {key: string, rendering: import("../lib/payload.js").Rendering}>} */
const renderings = new WeakMap();

/** @param {Message} message @param {View} view */
function renderingOf(message, { format, schemas }) {
  /* A message without a version is taken for the latest, if Avro is asked for by name. */
  const schema =
    schemas.find(({ version }) => version === message.schemaVersion) ??
    (format === "avro" ? schemas[0] : undefined);
  const key = `${format} ${schema?.version}`;
  const known = renderings.get(message);
  const rendering = known?.key === key ? known.rendering : renderPayload(message, format, schema);
  renderings.set(message, { key, rendering });
  return rendering;
}

/** @param {Message} message @param {View} view @param {string} search */
export const isMatch = (message, view, search) =>
  matches(
    `${message.key ?? ""} ${JSON.stringify(message.properties)} ${renderingOf(message, view).text}`,
    search,
  );

/** @param {Message} message */
const marksOf = (message) =>
  [
    message.error && "unreadable",
    message.nullValue && "null",
    message.encryptionContext && "encrypted",
    message.chunk && `chunk ${message.chunk.index + 1} of ${message.chunk.count}`,
    message.transaction && `${message.transaction} transaction`,
    message.deliverAt && "delayed",
    message.marker && "marker",
  ].filter(Boolean);

/** @param {{message: Message, view: View}} props */
function Details({ message: listed, view }) {
  const [message, setMessage] = useState(listed);
  const { text, format, problem } = renderingOf(message, view);
  const partition = view.partitioned ? listed.id?.split(":")[2] : "";
  const topic = partition ? partitionOf(view.topic, partition) : view.topic;
  const shownBytes = useMemo(() => atob(message.payload ?? "").length, [message]);
  const loadWhole = () =>
    loadPage(topic, { from: listed.index, limit: 1, payloadBytes: MOST_PAYLOAD_BYTES }).then(
      ({ messages: [whole] }) =>
        whole?.id === listed.id ? setMessage(whole) : notify("It has been deleted", true),
      (error) => notify(error.message, true),
    );
  const link = `${topicLink(view.topic)}/messages?${new URLSearchParams({ ...(partition && { partition }), id: listed.id })}`;
  return html`<div class="details">
    <div>
      ${(message.error ?? problem) && html`<p class="field-error">${message.error ?? problem}</p>`}
      ${format === "json" || format === "avro" ? html`<${Json} text=${text} />` : html`<pre class="code" tabindex="0">${text}</pre>`}
      <div class="buttons">
        <${CopyButton} label="Copy payload" text=${() => text} />
        ${
          shownBytes < message.size &&
          message === listed &&
          html`<button onClick=${loadWhole}>Show all ${bytes(message.size)}, not the first ${bytes(shownBytes)}</button>`
        }
      </div>
    </div>
    <div>
      <${Facts} facts=${[
        ["Id", listed.id && html`<a href=${link}>${listed.id}</a>`],
        ["Key", message.key],
        ["Published", message.publishTime],
        ["Event time", message.eventTime],
        ["Deliver at", message.deliverAt],
        ["Producer", message.producerName],
        ["Sequence id", message.sequenceId],
        ["Schema version", message.schemaVersion],
        ["Replicated from", message.replicatedFrom],
      ]} />
      ${Object.keys(message.properties ?? {}).length > 0 && html`<h3>Properties</h3><${Facts} facts=${Object.entries(message.properties)} />`}
    </div>
  </div>`;
}

/** @param {{message: Message, view: View, opened: boolean}} props */
function Row({ message, view, opened }) {
  const [open, setOpen] = useState(opened);
  const { text, format } = renderingOf(message, view);
  const preview = format === "hex" ? text.slice(8, 55) : text.slice(0, PREVIEW_LENGTH);
  return html`<li>
    <button class="message" aria-expanded=${open} onClick=${() => setOpen(!open)}>
      <span class="muted">${view.partitioned && message.id && `p${message.id.split(":")[2]} · `}${count(message.index)}</span>
      <span>${time(message.publishTime)}</span>
      <span>${message.key}</span>
      <span>${marksOf(message).map((mark) => html`<${Badge} tone="warning">${mark}<//>`)}<code>${preview}</code></span>
      <span class="figure muted">${bytes(message.size)}</span>
    </button>
    ${open && html`<${Details} message=${message} view=${view} />`}
  </li>`;
}

/** @param {{messages: Message[], view: View, search: string, openId: string, empty: string}} props */
export function MessageList({ messages, view, search, openId, empty }) {
  const found = search ? messages.filter((message) => isMatch(message, view, search)) : messages;
  if (found.length === 0)
    return html`<${Empty}>${messages.length > 0 ? "None of these messages matches." : empty}<//>`;
  return html`<div class="table">
    <div class="message columns" aria-hidden="true">
      <span>Index</span><span>Published</span><span>Key</span><span>Payload</span><span class="figure">Size</span>
    </div>
    <ul class="rows" aria-label="Messages">
      ${found.map((message) => html`<${Row} key="${message.id} ${message.index}" message=${message} view=${view} opened=${message.id === openId} />`)}
    </ul>
  </div>`;
}
