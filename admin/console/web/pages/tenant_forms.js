// Creating, editing and deleting a tenant.
import { html } from "../vendor/libraries.js";
import { change, get } from "../lib/api.js";
import { join } from "../lib/names.js";
import { ask, askToDelete, notifyFailure } from "../ui/dialog.js";
import { Choices, Text, named } from "../ui/form.js";
import { NAME_HINT, readName } from "./namespace_forms.js";

/** @typedef {{adminRoles: string[], allowedClusters: string[]}} TenantInfo */

/** @param {string} name */
const pathOf = (name) => `/admin/v2/tenants/${join(name)}`;

/** @param {TenantInfo & {clusters: string[]}} props */
const Fields = ({ adminRoles, allowedClusters, clusters }) => html`
  <${Text} name="adminRoles" label="Admin roles" initial=${adminRoles.join(", ")} hint="Separated by commas. They manage all its namespaces." />
  <${Choices} name="allowedClusters" about="cluster" label="Allowed clusters" options=${named(clusters)} initial=${allowedClusters} />`;

/** @param {import("../ui/form.js").Values} values @returns {TenantInfo} */
const readInfo = (values) => ({
  adminRoles: values.list("adminRoles"),
  allowedClusters: values.all("allowedClusters"),
});

/** @param {string} cluster this broker's */
export async function askForTenant(cluster) {
  const clusters = await get("/admin/v2/clusters").catch(notifyFailure);
  if (!clusters) return;
  ask({
    title: "New tenant",
    label: "Create",
    body: html`<${Text} name="name" about="exists|name" label="Name" hint=${NAME_HINT} />
      <${Fields} adminRoles=${[]} allowedClusters=${[cluster]} clusters=${clusters} />`,
    async submit(values) {
      const name = readName(values);
      await change("PUT", pathOf(name), readInfo(values));
      return `Created ${name}`;
    },
  });
}

/** @param {string} name @param {boolean} superUser who alone may add clusters */
export async function askToEditTenant(name, superUser) {
  const loaded = Promise.all([get(pathOf(name)), superUser ? get("/admin/v2/clusters") : []]);
  const [info, clusters] = (await loaded.catch(notifyFailure)) ?? [];
  if (!info) return;
  ask({
    title: `The tenant ${name}`,
    label: "Save",
    body: html`<${Fields} ...${info} clusters=${[...clusters, ...info.allowedClusters]} />`,
    async submit(values) {
      if (values.untouched) return "Nothing was changed";
      /* A role may have a comma in its name. */
      const kept = values.changed("adminRoles") ? {} : { adminRoles: info.adminRoles };
      await change("POST", pathOf(name), { ...readInfo(values), ...kept });
      return `Saved ${name}`;
    },
  });
}

/** @param {string} name */
export const askToDeleteTenant = (name) =>
  askToDelete({
    kind: "tenant",
    name,
    warning: "A tenant can be deleted once it has no namespaces.",
    remove: () => change("DELETE", pathOf(name)),
  });
