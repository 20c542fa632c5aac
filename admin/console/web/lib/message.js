// A message as the broker describes it. Its value stays the text of its JSON, since parsing that
// would round its numbers.
import { get } from "./api.js";
import { join, ownTopicPath, parseTopic, queryOf } from "./names.js";

/**
 * A line of docs/messages.md, with `quoted`.
 * @typedef {Record<string, any> & {topic: string, id: string, format: string, size: number, value?: string, preview?: string, payload?: string, properties?: Record<string, string>}} Message
 */

export const FORMAT_NAMES = {
  json: "JSON",
  text: "Text",
  avro: "Avro",
  protobuf: "Protobuf",
  keyValue: "Key and value",
  primitive: "Primitive",
  null: "Null",
  bytes: "Bytes",
};

/** @param {Message} message */
export const messagePath = ({ topic, id }) =>
  `${ownTopicPath(parseTopic(topic))}/messages/${join(id)}`;

/** With its payload, and whole unless `valueBytes` is given. @param {Message} message @param {number} [valueBytes] @returns {Promise<Message>} */
export const loadMessage = (message, valueBytes) =>
  get(`${messagePath(message)}?${queryOf({ quoted: true, payloads: true, valueBytes })}`);

/** @param {string} base64 */
const fromBase64 = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

/** @param {string} text */
export const toBase64 = (text) =>
  btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));

/** The value as it is read: a text, or else JSON. @param {Message} message @returns {string} */
export const valueText = ({ format, preview, value = "" }) =>
  preview ?? (format === "text" ? JSON.parse(value) : value);

/** The broker leaves out a payload that is the same as the value. @param {Message} message */
export const bytesOf = (message) =>
  message.payload === undefined
    ? new TextEncoder().encode(message.format === "null" ? "" : valueText(message))
    : fromBase64(message.payload);

/** What its producer wrote: the very text, or the JSON of a decoded value, or base64. @param {Message} message */
export function sourceOf(message) {
  if (message.format === "bytes") return message.payload ?? "";
  return message.format === "json"
    ? new TextDecoder().decode(bytesOf(message))
    : valueText(message);
}

/** @param {Uint8Array} bytes */
export const hex = (bytes) =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

/** @param {Uint8Array} bytes */
export function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const line = bytes.subarray(at, at + 16);
    const letters = String.fromCharCode(...line).replace(/[^ -~]/g, ".");
    lines.push(`${at.toString(16).padStart(6, "0")}  ${hex(line).padEnd(47)}  ${letters}`);
  }
  return lines.join("\n");
}
