// The versions of a topic's schema.
import { html } from "../vendor/libraries.js";
import { get } from "../lib/api.js";
import { useLoaded } from "../lib/load.js";
import { schemasPath } from "../lib/names.js";
import { time } from "../lib/time.js";
import { CopyButton } from "../ui/dialog.js";
import { Json } from "../ui/json.js";
import { Await, Badge, Empty, Facts, Section, propertyFacts } from "../ui/page.js";

/** @typedef {{version: number, type: string, data: string, timestamp: number, properties?: Record<string, string>}} Schema */
/** @typedef {import("../lib/names.js").Topic} Topic */

/** The newest first. @param {Topic} topic @returns {Promise<Schema[]>} */
export const loadSchemas = (topic) =>
  get(`${schemasPath(topic)}/schemas`).then(
    (reply) => reply.getSchemaResponses.toReversed(),
    (error) => (error.status === 404 ? [] : Promise.reject(error)),
  );

/** @param {{schema: Schema, latest: boolean}} props */
const Version = ({ schema, latest }) =>
  html`<${Section} title="Version ${schema.version}" actions=${schema.data && html`<${CopyButton} text=${() => schema.data} />`}>
    <div class="card">
      <${Facts} facts=${[
        ["Type", html`${schema.type}${latest && html`<${Badge} tone="accent">latest<//>`}`],
        ["Added", time(schema.timestamp)],
        ...propertyFacts(schema.properties),
      ]} />
      ${schema.data && html`<${Json} text=${schema.data} />`}
    </div>
  <//>`;

/** @param {{topic: Topic}} props */
export const Schemas = ({ topic }) =>
  html`<${Await} from=${useLoaded(schemasPath(topic), () => loadSchemas(topic), 5000)}>${(
    /** @type {Schema[]} */ schemas,
  ) =>
    schemas.length === 0
      ? html`<${Empty}>This topic has no schema, so its messages are plain bytes.<//>`
      : schemas.map(
          (schema, place) =>
            html`<${Version} key=${schema.version} schema=${schema} latest=${place === 0} />`,
        )}<//>`;
