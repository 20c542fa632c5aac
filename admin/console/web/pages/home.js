// The namespaces, by tenant.
import { html } from "../vendor/libraries.js";
import { change, get, join, parseNamespace } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useGet } from "../lib/load.js";
import { namespaceLink, useQuery } from "../lib/route.js";
import { useSession } from "../lib/session.js";
import { ask, askToDelete, notify } from "../ui/dialog.js";
import { Choices, Text, named } from "../ui/form.js";
import { Await, Empty, Heading, Section } from "../ui/page.js";
import { RowButton, Search, Table, byName, matches } from "../ui/table.js";
import { TRAFFIC_COLUMNS } from "../ui/traffic.js";
import { NAME_HINT, askForNamespace, askToDeleteNamespace, readName } from "./namespace_forms.js";

/** @typedef {{name: string, description?: string}} Row */

/** Beyond this, only a search shows more. */
const MOST_TENANTS = 50;

/** @param {string} cluster this broker's */
async function askForTenant(cluster) {
  const clusters = await get("/admin/v2/clusters").catch((error) => notify(error.message, true));
  if (!clusters) return;
  ask({
    title: "New tenant",
    label: "Create",
    body: html`<${Text} name="name" label="Name" hint=${NAME_HINT} />
      <${Text} name="adminRoles" label="Admin roles" hint="Separated by commas. They manage all its namespaces." />
      <${Choices} name="clusters" about="cluster" label="Allowed clusters" options=${named(clusters)} initial=${[cluster]} />`,
    async submit(values) {
      const name = readName(values);
      const info = {
        adminRoles: values.list("adminRoles"),
        allowedClusters: values.all("clusters"),
      };
      await change("PUT", `/admin/v2/tenants/${join(name)}`, info);
      return `Created ${name}`;
    },
  });
}

/** @param {string} name */
const askToDeleteTenant = (name) =>
  askToDelete({
    kind: "tenant",
    name,
    warning: "A tenant can be deleted once it has no namespaces.",
    remove: () => change("DELETE", `/admin/v2/tenants/${join(name)}`),
  });

/** @param {{tenant: string, rows: Row[], managed: string[]}} props */
function Tenant({ tenant, rows, managed }) {
  const mine = managed.includes(tenant);
  const { superUser } = useSession();
  /** @type {import("../ui/table.js").Column[]} */
  const columns = [
    {
      key: "name",
      label: "Namespace",
      cell: ({ name, description }) =>
        html`<a href=${namespaceLink(parseNamespace(name))}>${parseNamespace(name).namespace}</a>
          ${description && html`<span class="aside">${description}</span>`}`,
    },
    { key: "topics", label: "Topics", figure: count },
    ...TRAFFIC_COLUMNS,
    {
      label: "",
      cell: ({ name }) =>
        mine &&
        html`<${RowButton} label="Delete" of=${name} danger onClick=${() => askToDeleteNamespace(parseNamespace(name))} />`,
    },
  ];
  const actions = html`
    ${mine && html`<${RowButton} label="Add namespace" of="to ${tenant}" onClick=${() => askForNamespace(managed, tenant)} />`}
    ${superUser && html`<${RowButton} label="Delete tenant" of=${tenant} danger onClick=${() => askToDeleteTenant(tenant)} />`}`;
  return html`<${Section} title=${tenant} actions=${actions}>
    <${Table} id=${tenant} columns=${columns} rows=${rows} empty="No namespaces yet." />
  <//>`;
}

/** @param {{tenants: string[], namespaces: Row[]}} props */
function Tenants({ tenants, namespaces }) {
  const search = useQuery("q");
  /** @type {Map<string, Row[]>} */
  const groups = new Map(tenants.filter((name) => matches(name, search)).map((name) => [name, []]));
  for (const row of namespaces.filter((row) =>
    matches(`${row.name} ${row.description ?? ""}`, search),
  )) {
    const { tenant } = parseNamespace(row.name);
    groups
      .set(tenant, groups.get(tenant) ?? [])
      .get(tenant)
      ?.push(row);
  }
  if (groups.size === 0) {
    return html`<${Empty}>${search ? "Nothing matches." : "There is no namespace that this role may use."}<//>`;
  }
  /* The broker's own tenant is seldom the one that is wanted. */
  const names = [...groups.keys()].sort(
    (a, b) => Number(a === "pulsar") - Number(b === "pulsar") || byName(a, b),
  );
  return html`<div class="tenants">
    ${names
      .slice(0, MOST_TENANTS)
      .map(
        (tenant) =>
          html`<${Tenant} key=${tenant} tenant=${tenant} rows=${groups.get(tenant)} managed=${tenants} />`,
      )}
    ${names.length > MOST_TENANTS && html`<${Empty}>Search to see the other ${count(names.length - MOST_TENANTS)} tenants.<//>`}
  </div>`;
}

export function HomePage() {
  const { superUser, cluster } = useSession();
  const loaded = useGet("/geminga/v1/namespaces", 2000);
  const tenants = loaded.data?.tenants ?? [];
  return html`<${Heading} title="Namespaces">
      ${superUser && html`<button onClick=${() => askForTenant(cluster)}>New tenant</button>`}
      ${tenants.length > 0 && html`<button class="primary" onClick=${() => askForNamespace(tenants, "public")}>New namespace</button>`}
    <//>
    <div class="toolbar"><${Search} label="Search tenants and namespaces" /></div>
    <${Await} from=${loaded}>${(/** @type {object} */ data) => html`<${Tenants} ...${data} />`}<//>`;
}
