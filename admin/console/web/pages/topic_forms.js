// What can be done to a topic as a whole.
import { html, useState } from "../vendor/libraries.js";
import { change } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { isScalable, scalablePath, topicPath } from "../lib/names.js";
import { ask, askToDelete, askToUnload } from "../ui/dialog.js";
import { Check, Choices, FieldError, Text } from "../ui/form.js";

/** @typedef {import("../lib/names.js").Topic} Topic */

/** Where a topic of any kind is created and deleted. @param {Topic} topic @param {number} [partitions] */
const pathOf = (topic, partitions) =>
  isScalable(topic) ? scalablePath(topic) : topicPath(topic) + (partitions ? "/partitions" : "");

const DOMAINS = {
  persistent: "Persistent: messages are stored",
  "non-persistent": "Non-persistent: only connected consumers get them",
  topic: "Scalable: segments split and merge, for Pulsar 5's V5 clients",
};

function KindFields() {
  const [domain, setDomain] = useState("persistent");
  return html`<${Choices} single name="domain" label="Kind" options=${DOMAINS} initial=${["persistent"]} onChange=${setDomain} />
    <div hidden=${domain === "topic"}>
      <${Text} name="partitions" label="Partitions" placeholder="Not partitioned" hint="More can be added later, but none removed." />
    </div>
    <div hidden=${domain !== "topic"}>
      <${Text} name="segments" alias="numInitialSegments" about="segments" label="Segments" initial="1" hint="To begin with." />
    </div>`;
}

/** @param {import("../lib/names.js").Namespace} namespace */
export const askForTopic = (namespace) =>
  ask({
    title: "New topic",
    label: "Create",
    body: html`<${Text} name="name" about="exists|name|address" label="Name" />
      <${KindFields} />`,
    async submit(values) {
      const topic = { ...namespace, domain: values.text("domain"), name: values.required("name") };
      if (isScalable(topic)) {
        const segments = values.positive("segments") ?? 1;
        await change("PUT", `${pathOf(topic)}?numInitialSegments=${segments}`);
      } else {
        const partitions = values.number("partitions") || undefined;
        await change("PUT", pathOf(topic, partitions), partitions);
      }
      return `Created ${topic.name}`;
    },
  });

/** @param {Topic} topic @param {number} partitions */
export const askForPartitions = (topic, partitions) =>
  ask({
    title: `Add partitions to ${topic.name}`,
    label: "Add partitions",
    body: html`<${Text} name="partitions" label="Partitions in all" initial=${partitions + 1}
      hint="It has ${plural(partitions, "partition")}. Keys will map to other partitions than before." />`,
    async submit(values) {
      const total = values.number("partitions") ?? 0;
      if (total <= partitions)
        throw new FieldError("partitions", `This must be more than ${partitions}`);
      await change("POST", `${topicPath(topic)}/partitions`, total);
      return `${topic.name} has ${plural(total, "partition")}`;
    },
  });

/** @param {Topic} topic */
export const askToUnloadTopic = (topic) => askToUnload(topicPath(topic), topic.name);

/** @param {Topic} topic @param {number} partitions @param {() => unknown} [then] */
export const askToDeleteTopic = (topic, partitions, then) =>
  askToDelete({
    kind: "topic",
    name: topic.name,
    warning: "Its messages, subscriptions and schemas go with it, for good.",
    extra: html`<${Check} name="force" about="producer|consumer|subscription" label="Disconnect its clients, if it has any" />`,
    remove: (values) =>
      change("DELETE", `${pathOf(topic, partitions)}?force=${values.flag("force")}`).then(then),
  });
