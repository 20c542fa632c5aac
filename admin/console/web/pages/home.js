// The namespaces, by tenant.
import { html } from "../vendor/libraries.js";
import { count } from "../lib/format.js";
import { useGet } from "../lib/load.js";
import { parseNamespace, queryOf } from "../lib/names.js";
import { namespaceLink, useQuery } from "../lib/route.js";
import { useSession } from "../lib/session.js";
import { Await, Empty, Heading, Problem, Section } from "../ui/page.js";
import { RowButton, Search, Table, byName, matches } from "../ui/table.js";
import { TRAFFIC_COLUMNS } from "../ui/traffic.js";
import { askForNamespace, askToDeleteNamespace } from "./namespace_forms.js";
import { askForTenant, askToDeleteTenant, askToEditTenant } from "./tenant_forms.js";
import { FoundTopics, isNamed, wordsOf } from "./topic_list.js";

/** @typedef {{name: string, description?: string}} Row */

/** Beyond this, only a search shows more. */
const MOST_TENANTS = 50;

/** @param {{tenant: string, rows: Row[], managed: string[]}} props */
function Tenant({ tenant, rows, managed }) {
  const mine = managed.includes(tenant);
  const { superUser } = useSession();
  /** @type {import("../ui/table.js").Column[]} */
  const columns = [
    {
      key: "name",
      label: "Namespace",
      cell: ({ name, description, topics }) =>
        html`<a href=${namespaceLink(parseNamespace(name))}>${parseNamespace(name).namespace}</a>
          ${description && html`<span class="aside">${description}</span>`}
          ${topics === undefined && html`<span class="aside">This role cannot see its topics.</span>`}`,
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
    ${mine && html`<${RowButton} label="Edit tenant" of=${tenant} onClick=${() => askToEditTenant(tenant, superUser)} />`}
    ${superUser && html`<${RowButton} label="Delete tenant" of=${tenant} danger onClick=${() => askToDeleteTenant(tenant)} />`}`;
  return html`<${Section} title=${tenant} actions=${actions}>
    <${Table} id=${tenant} columns=${columns} rows=${rows} empty="No namespaces yet." />
  <//>`;
}

/** @param {{tenants: string[], namespaces: Row[], empty: string}} props */
function Tenants({ tenants, namespaces, empty }) {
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
  if (groups.size === 0) return empty && html`<${Empty}>${empty}<//>`;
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
  const search = wordsOf(useQuery("q"));
  const found = useGet(search ? `/geminga/v1/topics?${queryOf({ name: search })}` : null, 5000);
  /** @type {{name: string}[]} */
  const rows = found.data ?? [];
  const topics = rows.length > 0 && html`<${FoundTopics} found=${rows} search=${search} />`;
  const exact = rows.some(({ name }) => isNamed(name, search));
  const empty = search
    ? found.data?.length === 0 && "Nothing matches."
    : "There is no namespace that this role may use. The search finds the topics that it may.";
  return html`<${Heading} title="Namespaces">
      ${superUser && html`<button onClick=${() => askForTenant(cluster)}>New tenant</button>`}
      ${tenants.length > 0 && html`<button class="primary" onClick=${() => askForNamespace(tenants, "public")}>New namespace</button>`}
    <//>
    <div class="toolbar"><${Search} label="Search namespaces and topics" /></div>
    <${Problem} error=${found.error} />
    ${exact && topics}
    <${Await} from=${loaded}>${(/** @type {object} */ data) => html`<${Tenants} ...${data} empty=${empty} />`}<//>
    ${!exact && topics}`;
}
