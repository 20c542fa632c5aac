// A namespace's page, and its overview.
import { html } from "../vendor/libraries.js";
import { change } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useGet } from "../lib/load.js";
import { namespaceName, namespacePath, ownNamespacePath } from "../lib/names.js";
import { namespaceLink } from "../lib/route.js";
import { useRights, useSession } from "../lib/session.js";
import { ask, askToConfirm, askToUnload } from "../ui/dialog.js";
import { Check, Select } from "../ui/form.js";
import { Await, Heading, Section, Tabs } from "../ui/page.js";
import { RowButton, Table } from "../ui/table.js";
import { Plots, TRAFFIC_COLUMNS } from "../ui/traffic.js";
import { Functions, maySeeFunctions } from "./functions.js";
import { Messages } from "./messages.js";
import { askForDescription, askToDeleteNamespace } from "./namespace_forms.js";
import { Policies } from "./policies.js";
import { Roles } from "./roles.js";
import { TopicList } from "./topic_list.js";

/** @typedef {import("../lib/names.js").Namespace} Namespace */

const SPLITS = {
  range_equally_divide: "At the middle of its range",
  topic_count_equally_divide: "Into equal numbers of topics",
  flow_or_qps_equally_divide: "Into equal traffic",
};

/** @param {string} path @param {string} name */
const askToClear = (path, name) =>
  askToConfirm({
    title: `Clear the backlog of ${name}`,
    label: "Clear backlog",
    warning:
      "Every subscription of its topics skips all the messages that it has not acknowledged.",
    act: () => change("POST", `${path}/clearBacklog`).then(() => `Cleared the backlog of ${name}`),
  });

/** @param {string} path @param {string} name @param {number} topics */
const askToSplit = (path, name, topics) =>
  ask({
    title: `Split ${name}`,
    label: "Split",
    body: html`<${Select} name="algorithm" label="Where to split"
        options=${Object.fromEntries(Object.entries(SPLITS).slice(0, topics > 1 ? undefined : 1))} />
      <${Check} name="unload" label="Unload its topics" />`,
    async submit(values) {
      const query = `splitAlgorithmName=${values.text("algorithm")}&unload=${values.flag("unload")}`;
      await change("PUT", `${path}/split?${query}`);
      return `Split ${name}`;
    },
  });

/** @param {{namespace: Namespace, may: import("../lib/session.js").Rights}} props */
function Overview({ namespace, may }) {
  const name = namespaceName(namespace);
  const { superUser } = useSession();
  const path = namespacePath(namespace);
  const loaded = useGet(`${ownNamespacePath(namespace)}/bundles`, 1000);
  /** @type {import("../ui/table.js").Column[]} */
  const columns = [
    { label: "Range", cell: (bundle) => html`<code>${bundle.name}</code>` },
    { key: "partitions", label: "Topics and partitions", figure: count },
    ...TRAFFIC_COLUMNS,
    {
      label: "",
      cell: ({ name, partitions }) => html`
        ${
          superUser &&
          html`<${RowButton} label="Unload" of=${name} onClick=${() => askToUnload(`${path}/${name}`, name)} />
          <${RowButton} label="Split" of=${name} onClick=${() => askToSplit(`${path}/${name}`, name, partitions)} />`
        }
        ${may.consume && html`<${RowButton} label="Clear backlog" of=${name} danger onClick=${() => askToClear(`${path}/${name}`, name)} />`}`,
    },
  ];
  const actions = html`
    ${superUser && html`<button onClick=${() => askToUnload(path, name)}>Unload all</button>`}
    ${may.consume && html`<button class="danger" onClick=${() => askToClear(path, name)}>Clear all backlog</button>`}`;
  return html`<${Await} from=${loaded}>${(/** @type {any} */ usage) => html`
    <${Plots} subject=${path} figures=${usage} />
    <${Section} title="Bundles" actions=${actions}>
      <${Table} columns=${columns} rows=${usage.bundles} keyOf=${(/** @type {any} */ bundle) => bundle.name} />
    <//>`}<//>`;
}

/** @param {{namespace: Namespace}} props */
const NamespacePolicies = ({ namespace }) =>
  html`<${Policies} level="namespace" path="${ownNamespacePath(namespace)}/policies"><${Roles} namespace=${namespace} /><//>`;

const CONTENTS = new Map(
  Object.entries({
    topics: TopicList,
    messages: Messages,
    policies: NamespacePolicies,
    functions: Functions,
  }),
);

/** @param {{namespace: Namespace, tab: string}} props */
export function NamespacePage({ namespace, tab }) {
  const name = namespaceName(namespace);
  const may = useRights({ namespace: name });
  const properties = useGet(may.administer ? `${namespacePath(namespace)}/properties` : null).data;
  const onlyFunctions = maySeeFunctions(may) && !may.produce && !may.consume;
  const shown = onlyFunctions ? "functions" : tab;
  const tabs = {
    ...(!onlyFunctions && { "": "Overview", topics: "Topics" }),
    ...(may.consume && { messages: "Messages" }),
    ...(may.administer && { policies: "Policies" }),
    ...(maySeeFunctions(may) && { functions: "Functions" }),
  };
  return html`<${Heading} title=${name} trail=${[["Namespaces", "#/"]]} note=${properties?.description}>
      ${
        properties &&
        html`<button onClick=${() => askForDescription(namespace, properties.description)}>Edit description</button>
        <button class="danger" onClick=${() => askToDeleteNamespace(namespace)}>Delete namespace</button>`
      }
    <//>
    <${Tabs} base=${namespaceLink(namespace)} tabs=${tabs} current=${shown} />
    <${CONTENTS.get(shown) ?? Overview} namespace=${namespace} may=${may} />`;
}
