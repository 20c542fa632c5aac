// Creating and deleting a namespace.
import { html, useState } from "../vendor/libraries.js";
import { change, namespacePath } from "../lib/api.js";
import { namespaceLink } from "../lib/route.js";
import { ask, askToDelete } from "../ui/dialog.js";
import { Check, Choices, FieldError, Quantity, Select, Text } from "../ui/form.js";

/** @typedef {import("../ui/form.js").Values} Values */

const LONGEST = 128;
export const NAME_HINT = `Up to ${LONGEST} letters, digits and - _ = : .`;

/** @param {Values} values */
export function readName(values) {
  const name = values.required("name");
  if (!/^[\w=:.-]+$/.test(name))
    throw new FieldError("name", "Only letters, digits and -_=:. may be used");
  if (name.length > LONGEST)
    throw new FieldError("name", `This is longer than ${LONGEST} characters`);
  return name;
}

function Retention() {
  const [mode, setMode] = useState("inherit");
  const options = {
    inherit: "As the broker's settings say",
    delete: "Delete them",
    retain: "Retain them, by time and size",
  };
  return html`<${Choices} single name="mode" label="Once messages are consumed" options=${options} initial=${["inherit"]} onChange=${setMode} />
    <div class="pair" hidden=${mode !== "retain"}>
      <${Quantity} name="time" about="retentionTime|time (limit|or)" label="Retention time" kind="minutes" unit="days" placeholder="No limit" />
      <${Quantity} name="size" about="retentionSize|size limit" label="Retention size, for each topic" kind="megabytes" unit="GiB" placeholder="No limit" />
    </div>`;
}

/** All in one request, so that a refusal leaves nothing behind. @param {Values} values */
function policiesOf(values) {
  const description = values.text("description");
  const mode = values.text("mode");
  /** @param {string} name */
  const limit = (name) => (mode === "retain" ? (values.positive(name) ?? -1) : 0);
  const cap = values.positive("cap");
  return {
    properties: description ? { description } : undefined,
    message_ttl_in_seconds: values.positive("ttl"),
    retention_policies:
      mode === "inherit"
        ? undefined
        : { retentionTimeInMinutes: limit("time"), retentionSizeInMB: limit("size") },
    storage_limit: cap && { sizeInMB: cap },
    autoSubscriptionCreationOverride: values.flag("subscriptions")
      ? undefined
      : { allowAutoSubscriptionCreation: false },
  };
}

/** @param {string[]} tenants @param {string} tenant the one to offer first */
export const askForNamespace = (tenants, tenant) =>
  ask({
    title: "New namespace",
    label: "Create",
    body: html`<div class="pair">
        <${Text} name="name" about="namespace" label="Name" hint=${NAME_HINT} />
        <${Select} name="tenant" label="Tenant" options=${tenants} initial=${tenant} />
      </div>
      <${Text} name="description" label="Description" hint="Up to ${LONGEST} characters." />
      <${Quantity} name="ttl" about="ttl" label="Message TTL" kind="seconds" unit="hours" placeholder="The broker's"
        hint="Messages that are still unacknowledged at this age expire." />
      <${Retention} />
      <${Quantity} name="cap" about="sizeInMB" label="Storage cap" kind="megabytes" unit="GiB" placeholder="None"
        hint="For all its topics together. Past it, the oldest messages go." />
      <${Check} name="subscriptions" label="Create subscriptions automatically" initial
        hint="If the broker's settings allow that." />`,
    async submit(values) {
      const namespace = { tenant: values.text("tenant"), namespace: readName(values) };
      await change("PUT", namespacePath(namespace), policiesOf(values));
      location.hash = namespaceLink(namespace);
      return `Created ${namespace.tenant}/${namespace.namespace}`;
    },
  });

/** @param {import("../lib/api.js").Namespace} namespace */
export const askToDeleteNamespace = (namespace) =>
  askToDelete({
    kind: "namespace",
    name: namespace.namespace,
    warning: `This deletes ${namespace.tenant}/${namespace.namespace}, with its policies and grants.`,
    extra: html`<${Check} name="force" about="non empty|force" label="Delete its topics and their messages too"
      hint="This needs the setting forceDeleteNamespaceAllowed, which the broker's page can change." />`,
    async remove(values) {
      await change("DELETE", `${namespacePath(namespace)}?force=${values.flag("force")}`);
      if (location.hash.startsWith(namespaceLink(namespace))) location.hash = "#/";
    },
  });
