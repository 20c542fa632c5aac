// Who may use a namespace.
import { html } from "../vendor/libraries.js";
import { change, get } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useLoaded } from "../lib/load.js";
import { join, namespaceName, namespacePath, parseTopic, topicPath } from "../lib/names.js";
import { topicLink } from "../lib/route.js";
import { useSession } from "../lib/session.js";
import { CloseButton, CopyButton, ask, askToConfirm, openDialog } from "../ui/dialog.js";
import { Choices, FieldError, Quantity, Text, named } from "../ui/form.js";
import { Await, Badge, Section } from "../ui/page.js";
import { RowButton, Table } from "../ui/table.js";

/** @typedef {import("../lib/names.js").Namespace} Namespace */
/** @typedef {{role: string, actions: string[], topic?: string}} Grant on the namespace, unless it has a topic */

const ACTIONS = ["produce", "consume", "functions", "sources", "sinks", "packages"];

/** The most items that a bulk revocation takes. */
const BULK = 1000;

/** @param {Namespace} namespace @param {string} role @param {string} [topic] */
const grantPath = (namespace, role, topic) =>
  `${topic ? topicPath(parseTopic(topic)) : namespacePath(namespace)}/permissions/${join(role)}`;

/** Those on the namespace come before those on its topics. @param {Namespace} namespace @returns {Promise<Grant[]>} */
async function loadGrants(namespace) {
  const { namespace_auth, destination_auth } = (await get(namespacePath(namespace))).auth_policies;
  return [[undefined, namespace_auth], ...Object.entries(destination_auth)].flatMap(
    ([topic, grants]) =>
      Object.entries(grants).map(([role, actions]) => ({ role, actions, topic })),
  );
}

/** As they are now, which the table may not show yet. @param {Namespace} namespace @param {string} role @param {string} [topic] */
const actionsOf = async (namespace, role, topic) =>
  (await loadGrants(namespace)).find((grant) => grant.role === role && grant.topic === topic)
    ?.actions;

/** @param {string} role @param {string} label @param {() => Promise<string | void>} act */
const askToGrantAgain = (role, label, act) =>
  askToConfirm({
    title: `Grant ${role} again`,
    label,
    warning: `The role ${role} has been revoked meanwhile. This lets it in again.`,
    act,
  });

/** @param {Grant} grant */
const titleOf = ({ role, topic }) => (topic ? `${role} on ${parseTopic(topic).name}` : role);

/** @param {Namespace} namespace @param {Grant} [grant] none for a new role */
const askForGrant = (namespace, grant) =>
  ask({
    title: grant ? `Actions of ${titleOf(grant)}` : "Add a role",
    label: "Save",
    body: html`${!grant && html`<${Text} name="role" label="Role" />`}
      <${Choices} name="actions" label="Actions" options=${named([...ACTIONS, ...(grant?.actions ?? [])])}
        initial=${grant?.actions ?? ACTIONS.slice(0, 2)} />`,
    async submit(values) {
      const role = grant?.role ?? values.required("role");
      const actions = values.all("actions");
      if (actions.length === 0) throw new FieldError("actions", "Choose at least one");
      const act = () =>
        change("POST", grantPath(namespace, role, grant?.topic), actions).then(
          () => `Saved the role ${role}`,
        );
      const held = await actionsOf(namespace, role, grant?.topic);
      if (grant) return held ? act() : askToGrantAgain(role, "Grant", act);
      if (!held) return act();
      askToConfirm({
        title: `Replace the actions of ${role}`,
        label: "Replace",
        warning: `The role exists already, with ${held.join(", ")}. It will have ${actions.join(", ")}.`,
        act,
      });
    },
  });

/** To issue a token grants its actions too. @param {Namespace} of @param {Grant} grant @param {number} [expiresInSeconds] */
async function issueToken(of, { role, actions }, expiresInSeconds) {
  const wish = { role, actions, namespace: namespaceName(of), expiresInSeconds };
  const { token } = await change("POST", "/geminga/v1/tokens", wish);
  openDialog(
    `A token for ${role}`,
    html`<p>The broker does not keep it, so copy it now.</p>
      <textarea readonly rows="5" aria-label="Token" value=${token} onFocus=${(/** @type {any} */ event) => event.target.select()} />
      <${CloseButton}><${CopyButton} text=${() => token} /><//>`,
  );
}

/** @param {Namespace} namespace @param {Grant} grant */
const askForToken = (namespace, { role, actions }) =>
  ask({
    title: `A token for ${role}`,
    label: "Create token",
    body: html`<${Quantity} name="lifetime" alias="expiresInSeconds" label="Expires after" kind="seconds" unit="days" placeholder="Never"
      hint="The token is good for ${namespaceName(namespace)} alone." />`,
    async submit(values) {
      const lifetime = values.positive("lifetime");
      const held = await actionsOf(namespace, role);
      const act = () => issueToken(namespace, { role, actions: held ?? actions }, lifetime);
      return held ? act() : askToGrantAgain(role, "Grant, and create token", act);
    },
  });

/** @param {Namespace} namespace @param {string} role */
async function revoke(namespace, role) {
  const onTopics = (await loadGrants(namespace))
    .filter((grant) => grant.role === role && grant.topic)
    .map(({ topic }) => ({ topic, role }));
  for (let from = 0; from < onTopics.length; from += BULK) {
    const items = onTopics.slice(from, from + BULK);
    await change("POST", "/admin/v2/namespaces/revokePermissionsOnTopics", items);
  }
  await change("DELETE", grantPath(namespace, role));
  const also = onTopics.length > 0 ? `, also on ${plural(onTopics.length, "topic")}` : "";
  return `Revoked the role ${role}${also}`;
}

/** @param {Namespace} namespace @param {string} role */
const askToRevoke = (namespace, role) =>
  askToConfirm({
    title: `Revoke ${role}`,
    label: "Revoke",
    warning:
      "It loses its grants on this namespace and on each of its topics, and its clients are disconnected. It keeps what it may do as an admin, or through a wildcard.",
    act: () => revoke(namespace, role),
  });

/** @param {Namespace} namespace @param {Grant} grant */
const askToRevokeOnTopic = (namespace, grant) =>
  askToConfirm({
    title: `Revoke ${titleOf(grant)}`,
    label: "Revoke",
    warning: "It loses this grant alone, and keeps any on the namespace and on other topics.",
    act: () =>
      change("DELETE", grantPath(namespace, grant.role, grant.topic)).then(
        () => `Revoked ${titleOf(grant)}`,
      ),
  });

/** @param {{namespace: Namespace}} props */
export function Roles({ namespace }) {
  const { superUser, authentication } = useSession();
  /** @type {import("../ui/table.js").Column[]} */
  const columns = [
    { key: "role", label: "Role" },
    {
      key: "topic",
      label: "On",
      cell: ({ topic }) =>
        topic
          ? html`<a href=${topicLink(parseTopic(topic))}>${parseTopic(topic).name}</a>`
          : html`<span class="muted">The whole namespace</span>`,
    },
    {
      label: "Actions",
      cell: (/** @type {Grant} */ grant) =>
        grant.actions.map((action) => html`<${Badge}>${action}<//>`),
    },
    {
      label: "",
      cell: (grant) => html`
        <${RowButton} label="Edit" of=${titleOf(grant)} onClick=${() => askForGrant(namespace, grant)} />
        ${superUser && authentication && !grant.topic && html`<${RowButton} label="Token" of="for ${grant.role}" onClick=${() => askForToken(namespace, grant)} />`}
        <${RowButton} label="Revoke" of=${titleOf(grant)} danger
          onClick=${() => (grant.topic ? askToRevokeOnTopic(namespace, grant) : askToRevoke(namespace, grant.role))} />`,
    },
  ];
  const grants = useLoaded(namespacePath(namespace), () => loadGrants(namespace), 5000);
  const empty = authentication
    ? "No role has a grant here."
    : "No role has a grant here. With authentication off, none needs one.";
  return html`<${Section} title="Roles" actions=${html`<button onClick=${() => askForGrant(namespace)}>Add role</button>`}>
    <${Await} from=${grants}>${(/** @type {Grant[]} */ rows) =>
      html`<${Table} id="roles" columns=${columns} empty=${empty} rows=${rows}
        keyOf=${(/** @type {Grant} */ { role, topic }) => JSON.stringify([role, topic])} />`}<//>
  <//>`;
}
