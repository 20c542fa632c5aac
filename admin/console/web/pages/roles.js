// Who may use a namespace.
import { html } from "../vendor/libraries.js";
import { change, join, namespacePath } from "../lib/api.js";
import { useGet } from "../lib/load.js";
import { useSession } from "../lib/session.js";
import { CloseButton, CopyButton, ask, openDialog, report } from "../ui/dialog.js";
import { Choices, FieldError, Quantity, Text, named } from "../ui/form.js";
import { Await, Badge, Section } from "../ui/page.js";
import { RowButton, Table } from "../ui/table.js";

/** @typedef {import("../lib/api.js").Namespace} Namespace */
/** @typedef {{role: string, actions: string[]}} Grant */

const ACTIONS = ["produce", "consume", "functions"];

/** @param {string} path @param {Grant} [grant] none for a new role */
const askForGrant = (path, grant) =>
  ask({
    title: grant ? `Actions of ${grant.role}` : "Add a role",
    label: "Save",
    body: html`${!grant && html`<${Text} name="role" label="Role" />`}
      <${Choices} name="actions" label="Actions" options=${named([...ACTIONS, ...(grant?.actions ?? [])])}
        initial=${grant?.actions ?? ACTIONS.slice(0, 2)} />`,
    async submit(values) {
      const role = grant?.role ?? values.required("role");
      if (!values.flag("actions")) throw new FieldError("actions", "Choose at least one");
      await change("POST", `${path}/${join(role)}`, values.all("actions"));
      return `Saved the role ${role}`;
    },
  });

/** @param {Namespace} namespace @param {Grant} grant */
const askForToken = ({ tenant, namespace }, { role, actions }) =>
  ask({
    title: `A token for ${role}`,
    label: "Create token",
    body: html`<${Quantity} name="lifetime" label="Expires after" kind="seconds" unit="days" placeholder="Never"
      hint="The token is good for ${tenant}/${namespace} alone." />`,
    async submit(values) {
      const expiresInSeconds = values.positive("lifetime");
      const wish = { role, actions, namespace: `${tenant}/${namespace}`, expiresInSeconds };
      const { token } = await change("POST", "/geminga/v1/tokens", wish);
      openDialog(
        `A token for ${role}`,
        html`<p>The broker does not keep it, so copy it now.</p>
          <textarea readonly rows="5" aria-label="Token" value=${token} onFocus=${(/** @type {any} */ event) => event.target.select()} />
          <${CloseButton}><${CopyButton} text=${() => token} /><//>`,
      );
    },
  });

/** @param {{namespace: Namespace}} props */
export function Roles({ namespace }) {
  const { superUser, authentication } = useSession();
  const path = `${namespacePath(namespace)}/permissions`;
  /** @param {string} role */
  const revoke = (role) =>
    report(change("DELETE", `${path}/${join(role)}`), `Revoked the role ${role}`);
  /** @type {import("../ui/table.js").Column[]} */
  const columns = [
    { key: "role", label: "Role" },
    {
      label: "Actions",
      cell: (/** @type {Grant} */ grant) =>
        grant.actions.map((action) => html`<${Badge}>${action}<//>`),
    },
    {
      label: "",
      cell: (grant) => html`
        <${RowButton} label="Edit" of=${grant.role} onClick=${() => askForGrant(path, grant)} />
        ${superUser && html`<${RowButton} label="Token" of="for ${grant.role}" onClick=${() => askForToken(namespace, grant)} />`}
        <${RowButton} label="Revoke" of=${grant.role} danger onClick=${() => revoke(grant.role)} />`,
    },
  ];
  const empty = authentication
    ? "No role has a grant here."
    : "No role has a grant here. With authentication off, none needs one.";
  return html`<${Section} title="Roles" actions=${html`<button onClick=${() => askForGrant(path)}>Add role</button>`}>
    <${Await} from=${useGet(path, 5000)}>${(/** @type {Record<string, string[]>} */ grants) =>
      html`<${Table} id="roles" columns=${columns} empty=${empty}
        rows=${Object.entries(grants).map(([role, actions]) => ({ role, actions }))} />`}<//>
  <//>`;
}
