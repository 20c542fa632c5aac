// Messages, a line each, which open to show all that they have.
import { html, useMemo, useState } from "../vendor/libraries.js";
import { bytes } from "../lib/format.js";
import { bytesOf, hex, valueText } from "../lib/message.js";
import { parseTopic } from "../lib/names.js";
import { localTime, zone } from "../lib/time.js";
import { Badge } from "../ui/page.js";
import { MessageDetails } from "./message_details.js";

/** @typedef {import("../lib/message.js").Message} Message */
/** @typedef {import("../lib/names.js").Topic} Topic */

const PREVIEW_LETTERS = 200;
const PREVIEW_BYTES = 32;

/** @param {Message} message */
const marksOf = (message) =>
  [
    message.encrypted ? "encrypted" : message.unreadable && "unreadable",
    message.transaction && `${message.transaction} transaction`,
    message.deliverAt && "delayed",
    message.compacted && "compacted",
  ].filter(Boolean);

/** @param {Message} message */
const previewOf = (message) =>
  message.format === "bytes"
    ? hex(bytesOf(message).subarray(0, PREVIEW_BYTES))
    : valueText(message).slice(0, PREVIEW_LETTERS);

/** @param {{message: Message, within?: Topic, opened: boolean}} props */
function Row({ message, within, opened }) {
  const [open, setOpen] = useState(opened);
  const place = within ? message.id : parseTopic(message.topic).name;
  return html`<li>
    <button class="message" aria-expanded=${open} onClick=${() => setOpen(!open)}>
      <span class="published">${localTime(message.publishTime)}</span>
      <span class="place muted" title=${place}>${place}</span>
      <span class="key">${message.key}</span>
      <span class="value">${marksOf(message).map((mark) => html`<${Badge} tone="warning">${mark}<//>`)}<code>${previewOf(message)}</code></span>
      <span class="size figure muted">${bytes(message.size)}</span>
    </button>
    ${open && html`<${MessageDetails} message=${message} within=${within} />`}
  </li>`;
}

/** A tail renders many times a second, and Preact passes over an element that it has seen.
 * @typedef {WeakMap<Message, import("../ui/page.js").Children>} Elements */

/** Unless they are `within` one topic, each names its own.
 * @param {{messages: Message[], within?: Topic, openFirst: boolean}} props */
export function MessageList({ messages, within, openFirst }) {
  const elements = useMemo(() => /** @type {Elements} */ (new WeakMap()), []);
  /** @param {Message} message @param {number} place */
  function rowOf(message, place) {
    /* Messages that are not stored have no id of their own. */
    const key = message.index === undefined ? message : message.id;
    const row =
      elements.get(message) ??
      html`<${Row} key=${key} message=${message} within=${within} opened=${openFirst && place === 0} />`;
    elements.set(message, row);
    return row;
  }
  return html`<div class=${within ? "table" : "table with-topic"}>
    <div class="message columns" aria-hidden="true">
      <span class="published">Published, ${zone(messages[0].publishTime)}</span>
      <span class="place">${within ? "Id" : "Topic"}</span>
      <span class="key">Key</span>
      <span class="value">Value</span>
      <span class="size figure">Size</span>
    </div>
    <ul class="rows" aria-label="Messages">${messages.map(rowOf)}</ul>
  </div>`;
}
