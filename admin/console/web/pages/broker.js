// The broker's page.
import { html } from "../vendor/libraries.js";
import { change, get } from "../lib/api.js";
import { count, duration, rate } from "../lib/format.js";
import { useGet, useLoaded } from "../lib/load.js";
import { join, parseNamespace, parseTopic } from "../lib/names.js";
import { namespaceLink, topicLink, useQuery } from "../lib/route.js";
import { useSession } from "../lib/session.js";
import { ask, askToConfirm } from "../ui/dialog.js";
import { Text } from "../ui/form.js";
import { Await, Badge, Heading, Section, Tabs } from "../ui/page.js";
import { RowButton, Search, Table, matches } from "../ui/table.js";
import { BACKLOG_COLUMN, Plots } from "../ui/traffic.js";
import { Controls } from "./controls.js";

/** @typedef {import("../ui/table.js").Column} Column */

const CONFIGURATION = "/admin/v2/brokers/configuration";

/** @type {Column[]} */
const OWNED_COLUMNS = [
  {
    key: "name",
    label: "Namespace",
    cell: ({ name }) => html`<a href=${namespaceLink(parseNamespace(name))}>${name}</a>`,
  },
  { key: "bundles", label: "Bundles owned", figure: count },
];

/** @param {Record<string, object>} owned by tenant/namespace/bundle */
function ownedRows(owned) {
  const bundles = new Map();
  for (const name of Object.keys(owned).map((key) => key.slice(0, key.lastIndexOf("/")))) {
    bundles.set(name, (bundles.get(name) ?? 0) + 1);
  }
  return [...bundles].map(([name, bundles]) => ({ name, bundles }));
}

function Overview() {
  const { cluster, broker } = useSession();
  const usage = useGet("/geminga/v1/namespaces", 1000);
  const owned = useGet(`/admin/v2/brokers/${join(cluster, broker)}/ownedNamespaces`, 5000);
  return html`<${Await} from=${usage}>${(/** @type {any} */ figures) => html`<${Plots} subject="broker" figures=${figures} />`}<//>
    <${Section} title="Owned namespaces">
      <${Await} from=${owned}>${(/** @type {any} */ bundles) =>
        html`<${Table} columns=${OWNED_COLUMNS} rows=${ownedRows(bundles)} empty="It owns none yet." />`}<//>
    <//>`;
}

/** @type {Column[]} */
const CLUSTER_COLUMNS = [
  {
    key: "name",
    label: "Cluster",
    cell: (row) => html`${row.name}${row.own && html`<${Badge} tone="accent">this one<//>`}`,
  },
  { label: "Broker service URL", cell: (row) => row.brokerServiceUrl ?? row.brokerServiceUrlTls },
  { label: "Web service URL", cell: (row) => row.serviceUrl ?? row.serviceUrlTls },
];

/** @type {Column[]} */
const REPLICATOR_COLUMNS = [
  {
    key: "topic",
    label: "Topic",
    cell: ({ topic }) => html`<a href=${topicLink(parseTopic(topic))}>${topic.split("://")[1]}</a>`,
  },
  { key: "cluster", label: "To" },
  {
    label: "State",
    cell: ({ connected, lastError }) =>
      connected
        ? html`<${Badge} tone="good">connected<//>`
        : html`<${Badge} tone="warning">disconnected<//><p class="hint">${lastError}</p>`,
  },
  { key: "msgRateIn", label: "In/s", figure: rate },
  { key: "msgRateOut", label: "Out/s", figure: rate },
  { ...BACKLOG_COLUMN, key: "replicationBacklog" },
  {
    key: "replicationDelayInSeconds",
    label: "Delay",
    figure: (seconds) => duration(1000 * seconds),
  },
];

/** @param {string} own */
async function loadClusters(own) {
  /** @type {string[]} */
  const names = await get("/admin/v2/clusters");
  return Promise.all(
    names.map(async (name) => ({
      ...(await get(`/admin/v2/clusters/${join(name)}`)),
      name,
      own: name === own,
    })),
  );
}

function Replication() {
  const { cluster } = useSession();
  const clusters = useLoaded(cluster, () => loadClusters(cluster), 5000);
  const empty = "Nothing is replicated. A namespace's Policies tab names its clusters.";
  return html`<${Section} title="Clusters">
      <${Await} from=${clusters}>${(/** @type {any} */ rows) => html`<${Table} id="clusters" columns=${CLUSTER_COLUMNS} rows=${rows} />`}<//>
    <//>
    <${Section} title="Replicators">
      <${Await} from=${useGet("/geminga/v1/replicators", 2000)}>${(/** @type {any} */ rows) =>
        html`<${Table} columns=${REPLICATOR_COLUMNS} rows=${rows} keyOf=${() => null} empty=${empty} />`}<//>
    <//>`;
}

/** @param {{name: string, value?: string}} setting */
const askForValue = ({ name, value }) =>
  ask({
    title: name,
    label: "Save",
    body: html`<${Text} name="value" about="." label="Value" initial=${value} hint="It takes effect at once, and overrides the conf file from then on." />`,
    async submit(values) {
      const reply = await change(
        "POST",
        `${CONFIGURATION}/${join(name, values.required("value"))}`,
      );
      return reply?.warning ?? `Saved ${name}`;
    },
  });

/** @param {string} name */
const askToReset = (name) =>
  askToConfirm({
    title: `Reset ${name}`,
    label: "Reset",
    warning: "The value of the conf file, or else the default, takes effect at once.",
    act: () => change("DELETE", `${CONFIGURATION}/${name}`).then(() => `Reset ${name}`),
  });

/** @type {Column[]} */
const SETTING_COLUMNS = [
  { key: "name", label: "Setting" },
  { label: "Value", cell: ({ value }) => html`<code>${value}</code>` },
  {
    key: "source",
    label: "From",
    cell: ({ source }) =>
      html`<${Badge} tone=${source === "override" ? "accent" : ""}>${source}<//>`,
  },
  {
    label: "",
    cell: (
      row,
    ) => html`<${RowButton} label="Edit" of=${row.name} onClick=${() => askForValue(row)} />
      ${
        row.source === "override" &&
        html`<${RowButton} label="Reset" of=${row.name} onClick=${() => askToReset(row.name)} />`
      }`,
  },
];

/** Those of Pulsar's settings that mean nothing here are listed only once they are set. */
async function loadSettings() {
  const [names, overrides, runtime] = await Promise.all(
    ["", "/values", "/runtime"].map((end) => get(CONFIGURATION + end)),
  );
  return /** @type {string[]} */ (names)
    .filter((name) => name in runtime || name in overrides)
    .map((name) => ({
      name,
      value: overrides[name] ?? runtime[name],
      source: name in overrides ? "override" : "configuration",
    }));
}

function Configuration() {
  const search = useQuery("q");
  return html`<div class="toolbar"><${Search} label="Search dynamic settings" /></div>
    <${Await} from=${useLoaded(CONFIGURATION, loadSettings, 5000)}>${(
      /** @type {{name: string}[]} */ settings,
    ) =>
      html`<${Table} columns=${SETTING_COLUMNS} rows=${settings.filter(({ name }) => matches(name, search))} empty="Nothing matches." />`}<//>`;
}

/** @param {{tab: string}} props */
export function BrokerPage({ tab }) {
  const { broker, cluster, version, testControls } = useSession();
  const tabs = {
    "": "Overview",
    replication: "Replication",
    configuration: "Configuration",
    ...(testControls && { controls: "Test controls" }),
  };
  const Tab =
    new Map([
      ["replication", Replication],
      ["configuration", Configuration],
      ["controls", Controls],
    ]).get(tab) ?? Overview;
  return html`<${Heading} title="Broker" note="${broker} in the cluster ${cluster}, running Geminga ${version}" />
    <${Tabs} base="#/broker" tabs=${tabs} current=${tab} />
    <${Tab} />`;
}
