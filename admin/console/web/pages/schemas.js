// The versions of a topic's schema.
import { html } from "../vendor/libraries.js";
import { get, schemasPath } from "../lib/api.js";
import { time } from "../lib/format.js";
import { useLoaded } from "../lib/load.js";
import { CopyButton } from "../ui/dialog.js";
import { Json } from "../ui/json.js";
import { Await, Badge, Empty, Facts, Section } from "../ui/page.js";

/** @typedef {import("../lib/payload.js").Schema} Schema */
/** @typedef {import("../lib/api.js").Topic} Topic */

/** The newest first. @param {Topic} topic @returns {Promise<Schema[]>} */
export const loadSchemas = (topic) =>
  get(`${schemasPath(topic)}/schemas`).then(
    (reply) => reply.getSchemaResponses.toReversed(),
    (error) => (error.status === 404 ? [] : Promise.reject(error)),
  );

/** A hook. @param {Topic} topic */
export const useSchemas = (topic) => useLoaded(schemasPath(topic), () => loadSchemas(topic), 5000);

/** @param {{schema: Schema, latest: boolean}} props */
const Version = ({ schema, latest }) =>
  html`<${Section} title="Version ${schema.version}" actions=${schema.data && html`<${CopyButton} text=${() => schema.data} />`}>
    <div class="card">
      <${Facts} facts=${[
        ["Type", html`${schema.type}${latest && html`<${Badge} tone="accent">latest<//>`}`],
        ["Added", time(schema.timestamp)],
        ...Object.entries(schema.properties ?? {}),
      ]} />
      ${schema.data && html`<${Json} text=${schema.data} />`}
    </div>
  <//>`;

/** @param {{topic: Topic}} props */
export const Schemas = ({ topic }) =>
  html`<${Await} from=${useSchemas(topic)}>${(/** @type {Schema[]} */ schemas) =>
    schemas.length === 0
      ? html`<${Empty}>This topic has no schema, so its messages are plain bytes.<//>`
      : schemas.map(
          (schema, place) =>
            html`<${Version} key=${schema.version} schema=${schema} latest=${place === 0} />`,
        )}<//>`;
