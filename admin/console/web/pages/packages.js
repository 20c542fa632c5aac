// The packages that the broker keeps for a namespace, a row for each version.
import { html } from "../vendor/libraries.js";
import { change, get } from "../lib/api.js";
import { unlessGone, useLoaded } from "../lib/load.js";
import { join, namespaceName, namespacePart } from "../lib/names.js";
import { time } from "../lib/time.js";
import { CopyButton, askToDelete } from "../ui/dialog.js";
import { Await, Badge, Section } from "../ui/page.js";
import { RowButton, Table } from "../ui/table.js";

/** @typedef {import("../lib/names.js").Namespace} Namespace */
/** @typedef {{type: string, name: string, url: string, path: string, description?: string, contact?: string, createTime?: number, properties?: Record<string, string>}} Version */

const TYPES = ["function", "source", "sink"];

/** Each version costs a request, and packages seldom change. */
const PERIOD_MS = 15_000;

/** @param {Namespace} namespace @param {string} type @returns {Promise<Version[]>} */
async function loadVersions(namespace, type) {
  const list = `/admin/v3/packages/${type}/${namespacePart(namespace)}`;
  /** @param {string} name @param {string} version */
  async function loadVersion(name, version) {
    const path = `${list}/${join(name, version)}`;
    const url = `${type}://${namespaceName(namespace)}/${name}@${version}`;
    return { ...(await get(`${path}/metadata`)), type, name: `${name}@${version}`, url, path };
  }
  /** @param {string} name */
  async function loadPackage(name) {
    /** @type {string[]} */
    const versions = await get(`${list}/${join(name)}`);
    return unlessGone(versions.map((version) => loadVersion(name, version)));
  }
  return (await unlessGone((await get(list)).map(loadPackage))).flat();
}

/** @param {Namespace} namespace */
const loadPackages = async (namespace) =>
  (await Promise.all(TYPES.map((type) => loadVersions(namespace, type)))).flat();

/** @param {Version} version */
const askToRemove = ({ name, path }) =>
  askToDelete({
    kind: "package",
    name,
    warning: "Whatever was created from it cannot start again without it.",
    remove: () => change("DELETE", path),
  });

/** @type {import("../ui/table.js").Column[]} */
const COLUMNS = [
  { key: "name", label: "Package", cell: (row) => html`${row.name}<${Badge}>${row.type}<//>` },
  { key: "description", label: "Description" },
  { key: "contact", label: "Contact" },
  {
    label: "Properties",
    cell: ({ properties }) =>
      Object.entries(properties ?? {}).map(([key, value]) => html`<div>${key}=${value}</div>`),
  },
  { label: "Created", cell: ({ createTime }) => createTime > 0 && time(createTime) },
  {
    label: "",
    cell: (row) => html`<${CopyButton} label="Copy URL" quiet text=${() => row.url} />
      <${RowButton} label="Delete" of=${row.name} danger onClick=${() => askToRemove(row)} />`,
  },
];

/** @param {{namespace: Namespace}} props */
export function Packages({ namespace }) {
  const loaded = useLoaded(namespacePart(namespace), () => loadPackages(namespace), PERIOD_MS);
  return html`<${Section} title="Packages">
    <${Await} from=${loaded}>${(/** @type {Version[]} */ rows) =>
      html`<${Table} id="packages" columns=${COLUMNS} rows=${rows} keyOf=${(/** @type {Version} */ row) => row.url}
        empty="No packages yet." />`}<//>
  <//>`;
}
