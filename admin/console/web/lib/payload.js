// The ways to show a payload.
import { avroToJson } from "./avro.js";

/** @typedef {{version: number, type: string, data: string, timestamp: number, properties: Record<string, string>}} Schema */
/** @typedef {{text: string, format: string, problem?: string}} Rendering */

export const FORMATS = { auto: "Automatic", text: "Text", json: "JSON", avro: "Avro", hex: "Hex" };

/** @type {Record<string, (view: DataView) => number | bigint | boolean>} */
const NUMBERS = {
  BOOLEAN: (view) => view.getInt8(0) !== 0,
  INT8: (view) => view.getInt8(0),
  INT16: (view) => view.getInt16(0),
  INT32: (view) => view.getInt32(0),
  INT64: (view) => view.getBigInt64(0),
  FLOAT: (view) => Number(view.getFloat32(0).toPrecision(7)),
  DOUBLE: (view) => view.getFloat64(0),
};

/** @param {Uint8Array} bytes */
function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const line = [...bytes.subarray(at, at + 16)];
    const digits = line.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = line.map((byte) => (byte > 31 && byte < 127 ? String.fromCharCode(byte) : "."));
    lines.push(`${at.toString(16).padStart(6, "0")}  ${digits.padEnd(47)}  ${letters.join("")}`);
  }
  return lines.join("\n");
}

/** A payload that was `cut` short may end inside a character. @param {Uint8Array} bytes @param {boolean} [cut] */
const strictText = (bytes, cut) =>
  new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: cut });

/** Each throws if the payload is not of its kind. @type {Record<string, (bytes: Uint8Array, schema?: Schema, cut?: boolean) => string>} */
const RENDERERS = {
  hex: hexDump,
  text: (bytes) => new TextDecoder().decode(bytes),
  json(bytes) {
    const text = strictText(bytes);
    JSON.parse(text);
    return text;
  },
  avro(bytes, schema) {
    if (schema?.type !== "AVRO") throw new Error("it has no Avro schema");
    return avroToJson(schema.data, bytes);
  },
  number: (bytes, schema) => String(NUMBERS[schema?.type ?? ""](new DataView(bytes.buffer))),
  legible(bytes, _, cut) {
    if (bytes.some((byte) => byte < 9 || (byte > 13 && byte < 27))) throw new Error("it is binary");
    return strictText(bytes, cut);
  },
};

/**
 * Falls back on a plainer format, and then says why.
 * @param {{payload?: string, size?: number}} message @param {string} format @param {Schema} [schema] @returns {Rendering}
 */
export function renderPayload({ payload = "", size = 0 }, format, schema) {
  const bytes = Uint8Array.from(atob(payload), (letter) => letter.charCodeAt(0));
  const chosen = Object.hasOwn(FORMATS, format) && format !== "auto";
  let problem;
  for (const name of chosen ? [format, "legible"] : ["avro", "number", "json", "legible"]) {
    try {
      return { text: RENDERERS[name](bytes, schema, bytes.length < size), format: name, problem };
    } catch (error) {
      const reason = error instanceof Error ? error.message : "";
      if (chosen) problem ??= `Not ${name === "json" ? "JSON" : "Avro"}: ${reason}`;
    }
  }
  return { text: hexDump(bytes), format: "hex", problem };
}
