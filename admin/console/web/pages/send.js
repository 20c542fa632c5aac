// Sending a message, through the REST producer.
import { html } from "../vendor/libraries.js";
import { ApiError, change, familyOf, topicPart } from "../lib/api.js";
import { ask } from "../ui/dialog.js";
import { FieldError, Quantity, Select, Text } from "../ui/form.js";
import { loadSchemas } from "./schemas.js";

/** @param {string} text */
function readProperties(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => line.split(/=(.*)/s, 2).map((part) => part.trim()));
  if (pairs.some((pair) => pair.length < 2 || !pair[0])) {
    throw new FieldError("properties", "Each line must be name=value");
  }
  return Object.fromEntries(pairs);
}

/** @param {import("../lib/api.js").Topic} topic */
export async function askToSend(topic) {
  const schemas = await loadSchemas(familyOf(topic)).catch(() => []);
  const versions = schemas.map(({ version, type }) => [
    `v${version}`,
    `Version ${version} (${type})`,
  ]);
  const options = Object.fromEntries([...versions, ["none", "None: the text as it is"]]);
  ask({
    title: `Send a message to ${topic.name}`,
    label: "Send",
    body: html`<${Text} name="payload" label="Payload" rows="7" hint=${schemas[0]?.type === "AVRO" ? "Avro is typed as JSON." : ""} />
      ${schemas.length > 0 && html`<${Select} name="schema" label="Schema" options=${options} />`}
      <div class="pair">
        <${Text} name="key" label="Key" placeholder="None" />
        <${Quantity} name="delay" label="Deliver after" kind="milliseconds" unit="seconds" placeholder="At once" />
      </div>
      <${Text} name="properties" label="Properties" rows="2" placeholder="name=value, one to a line" />`,
    async submit(values) {
      const version = values.text("schema").match(/^v(\d+)$/)?.[1];
      const message = {
        payload: values.exact("payload"),
        key: values.exact("key") || undefined,
        properties: readProperties(values.exact("properties")),
        deliverAfterMs: values.positive("delay"),
      };
      const schema = version ? { schemaVersion: version } : { valueSchema: { type: "BYTES" } };
      const reply = await change("POST", `/topics/${topicPart(topic)}`, {
        ...schema,
        messages: [message],
      });
      const [{ errorMsg, messageId }] = reply.messagePublishResults;
      if (errorMsg) throw new ApiError(503, errorMsg);
      return `Sent as ${messageId}`;
    },
  });
}
