// Sending a new message, or one again after editing it. It is an import of one line.
import { html } from "../vendor/libraries.js";
import { change } from "../lib/api.js";
import { sourceOf, toBase64 } from "../lib/message.js";
import { familyOf, ownTopicPath } from "../lib/names.js";
import { ask } from "../ui/dialog.js";
import { FieldError, Quantity, Select, Text } from "../ui/form.js";
import { layOut } from "../ui/json.js";
import { loadSchemas } from "./schemas.js";

/** @typedef {import("../lib/message.js").Message} Message */
/** @typedef {import("../ui/form.js").Values} Values */

const ENCODINGS = { value: "Text or JSON", base64: "Bytes in base64", null: "Null" };

/** The payloads of the first are the text itself, and the broker encodes the second from JSON. */
const TEXTUAL = /^(NONE|BYTES|STRING|JSON|EXTERNAL)$/;
const STRUCTURED = /^(AVRO|PROTOBUF|KEY_VALUE)/;

/** @param {string} field @param {string} text */
function parseJson(field, text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new FieldError(field, `This is not JSON: ${/** @type {Error} */ (error).message}`);
  }
}

/** @param {string} text @returns {Record<string, string>} */
function readProperties(text) {
  if (text.trimStart().startsWith("{")) return parseJson("properties", text);
  const lines = text.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => line.split(/=(.*)/s, 2).map((part) => part.trim()));
  if (pairs.some((pair) => pair.length < 2 || !pair[0])) {
    throw new FieldError("properties", "Each line must be name=value");
  }
  return Object.fromEntries(pairs);
}

/** As lines, unless those would be read back as something else. @param {Record<string, string>} properties */
function propertiesText(properties = {}) {
  const pairs = Object.entries(properties);
  const plain = pairs.every(
    ([name, value]) => /^[\w.-]+$/.test(name) && value === value.trim() && !/[\r\n]/.test(value),
  );
  return plain
    ? pairs.map((pair) => pair.join("=")).join("\n")
    : JSON.stringify(properties, null, 2);
}

/** The member of the line that holds the contents. JSON goes in as it was typed, to keep its numbers.
 * @param {Values} values @param {string} type of the schema @param {Message} [original] */
function contentsOf(values, type, original) {
  const [text, encoding] = [values.exact("payload"), values.text("encoding")];
  const member = (/** @type {string} */ name, /** @type {unknown} */ value) =>
    `"${name}":${JSON.stringify(value)}`;
  if (encoding === "null") return member("value", null);
  /* A text area changes the ends of lines, so what is not edited goes as it came. */
  if (original && !["payload", "encoding", "schema"].some(values.changed)) {
    const payload = member("payload", original.payload ?? toBase64(sourceOf(original)));
    return `${payload},${member("problem", original.problem ?? null)}`;
  }
  if (encoding === "base64") return member("payload", text.replace(/\s/g, ""));
  if (TEXTUAL.test(type)) return member("payload", toBase64(text));
  if (!STRUCTURED.test(type)) return member("value", text.trim().replace(/^"(.*)"$/, "$1"));
  parseJson("payload", text);
  return `"value":${text.replace(/[\r\n]/g, " ")}`;
}

/** @param {Message} [original] */
function initialPayload(original) {
  if (!original || original.format === "null") return "";
  const isDecoded = ["avro", "protobuf", "keyValue"].includes(original.format);
  return isDecoded ? layOut(sourceOf(original)) : sourceOf(original);
}

/** @param {import("../lib/names.js").Topic} topic @param {Message} [original] whole */
export async function askToSend(topic, original) {
  const schemas = await loadSchemas(familyOf(topic)).catch(() => []);
  const versions = schemas.map(({ version, type }) => [
    `v${version}`,
    `Version ${version} (${type})`,
  ]);
  const options = Object.fromEntries([...versions, ["none", "None"]]);
  const version =
    original && (`v${original.schemaVersion}` in options ? `v${original.schemaVersion}` : "none");
  const encoding = { bytes: "base64", null: "null" }[original?.format ?? ""];
  ask({
    title: `${original ? "Resend" : "Send"} a message to ${topic.name}`,
    label: "Send",
    body: html`<${Text} name="payload" about="^(payload|value)|too large" label="Payload" rows="8" initial=${initialPayload(original)}
        hint=${STRUCTURED.test(schemas[0]?.type) ? "Type the value as JSON, and the schema encodes it." : ""} />
      <div class="pair">
        <${Select} name="encoding" label="Given as" options=${ENCODINGS} initial=${encoding} />
        ${schemas.length > 0 && html`<${Select} name="schema" label="Schema" options=${options} initial=${version} />`}
      </div>
      <div class="pair">
        <${Text} name="key" about="^key" label=${original?.keyIsBase64 ? "Key, in base64" : "Key"} placeholder="None" initial=${original?.key} />
        <${Quantity} name="delay" about="deliverAfterMs|delay" label="Deliver after" kind="milliseconds" unit="seconds" placeholder="At once" />
      </div>
      <${Text} name="properties" label="Properties" rows="2" placeholder="name=value, one to a line, or a JSON object"
        initial=${propertiesText(original?.properties)} />`,
    async submit(values) {
      const schema = schemas.find(({ version }) => `v${version}` === values.text("schema"));
      const metadata = JSON.stringify({
        topic: values.changed("key") ? undefined : original?.topic,
        schemaVersion: schema?.version ?? null,
        key: values.changed("key") ? values.exact("key") || undefined : original?.key,
        keyIsBase64: original?.keyIsBase64,
        orderingKey: original?.orderingKey,
        orderingKeyIsBase64: original?.orderingKeyIsBase64,
        eventTime: original?.eventTime,
        properties: readProperties(values.exact("properties")),
        deliverAfterMs: values.positive("delay"),
      });
      const line = `{${contentsOf(values, schema?.type ?? "NONE", original)},${metadata.slice(1)}`;
      const { ids } = await change("POST", `${ownTopicPath(topic)}/import`, new Blob([line])).catch(
        (error) => {
          error.message = error.message.replace(
            /^line 1: |\. (0 messages have|To send it as).*/g,
            "",
          );
          throw error;
        },
      );
      return topic.domain === "non-persistent" ? "Sent" : `Sent as ${ids[0]}`;
    },
  });
}
