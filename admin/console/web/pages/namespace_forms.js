// Creating and deleting a namespace.
import { html } from "../vendor/libraries.js";
import { change } from "../lib/api.js";
import { namespaceName, namespacePath } from "../lib/names.js";
import { namespaceLink } from "../lib/route.js";
import { ask, askToDelete } from "../ui/dialog.js";
import { Check, FieldError, Quantity, Select, Text } from "../ui/form.js";
import { RetentionFields, readRetention } from "./retention.js";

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

/** @param {{initial?: string}} props */
const Description = ({ initial }) =>
  html`<${Text} name="description" label="Description" initial=${initial} hint="Up to ${LONGEST} characters." />`;

/** All in one request, so that a refusal leaves nothing behind. @param {Values} values */
function policiesOf(values) {
  const description = values.text("description");
  const cap = values.positive("cap");
  return {
    properties: description ? { description } : undefined,
    message_ttl_in_seconds: values.positive("ttl"),
    retention_policies: readRetention(values),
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
        <${Text} name="name" about="namespace.*exists|namespace name|address" label="Name" hint=${NAME_HINT} />
        <${Select} name="tenant" label="Tenant" options=${tenants} initial=${tenant} />
      </div>
      <${Description} />
      <${Quantity} name="ttl" about="ttl" alias="messageTTL" label="Message TTL" kind="seconds" unit="hours" placeholder="The broker's"
        hint="Messages that are still unacknowledged at this age expire." />
      <${RetentionFields} mayInherit />
      <${Quantity} name="cap" alias="sizeInMB" label="Storage cap" kind="megabytes" unit="GiB" placeholder="None"
        hint="For all its topics together. Past it, the oldest messages go." />
      <${Check} name="subscriptions" label="Create subscriptions automatically" initial
        hint="If the broker's settings allow that." />`,
    async submit(values) {
      const namespace = { tenant: values.text("tenant"), namespace: readName(values) };
      await change("PUT", namespacePath(namespace), policiesOf(values));
      location.hash = namespaceLink(namespace);
      return `Created ${namespaceName(namespace)}`;
    },
  });

/** @param {import("../lib/names.js").Namespace} namespace @param {string} [current] */
export const askForDescription = (namespace, current) =>
  ask({
    title: `Describe ${namespaceName(namespace)}`,
    label: "Save",
    body: html`<${Description} initial=${current} />`,
    async submit(values) {
      const [path, description] = [namespacePath(namespace), values.text("description")];
      if (values.untouched) return "Nothing was changed";
      if (description) await change("PUT", `${path}/properties`, { description });
      else await change("DELETE", `${path}/property/description`);
      return "Saved the description";
    },
  });

/** @param {import("../lib/names.js").Namespace} namespace */
export const askToDeleteNamespace = (namespace) =>
  askToDelete({
    kind: "namespace",
    name: namespace.namespace,
    warning: `This deletes ${namespaceName(namespace)}, with its policies and grants.`,
    extra: html`<${Check} name="force" about="non empty|force" label="Delete its topics and their messages too"
      hint="This needs the setting forceDeleteNamespaceAllowed, which the broker's page can change." />`,
    async remove(values) {
      await change("DELETE", `${namespacePath(namespace)}?force=${values.flag("force")}`);
      if (location.hash.startsWith(namespaceLink(namespace))) location.hash = "#/";
    },
  });
