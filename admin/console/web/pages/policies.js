// The policies of a namespace or a topic.
import { html } from "../vendor/libraries.js";
import { change, get } from "../lib/api.js";
import { useGet } from "../lib/load.js";
import { setQuery, useQuery } from "../lib/route.js";
import { ask, askToConfirm } from "../ui/dialog.js";
import { Check } from "../ui/form.js";
import { Await, Badge, Empty, Section, Switch } from "../ui/page.js";
import { RowButton, Search, matches } from "../ui/table.js";
import { PolicyFields, PolicyValue, readPolicy } from "./policy_fields.js";

/** @typedef {import("./policy_fields.js").Policy} Policy */

/** Some values leave the broader level in force, as a rate does that limits nothing.
 * @param {Policy} policy @param {string} level */
const isIdle = ({ own, source }, level) => own !== null && source !== level;

/** @param {string} path @param {string} level @param {Policy} policy */
const edit = (path, level, policy) =>
  ask({
    title: policy.form.title,
    label: "Save",
    body: html`<p class="muted">${policy.summary}.</p>
      <${PolicyFields} policy=${policy} />
      ${policy.own === null && html`<${Check} name="pin" label="Set it here even if it is unchanged" />`}`,
    async submit(values) {
      if (values.untouched) return "Nothing was changed";
      await change("PUT", `${path}/${policy.name}`, readPolicy(policy, values));
      const saved = (await get(path)).find(
        (/** @type {Policy} */ { name }) => name === policy.name,
      );
      return isIdle(saved, level)
        ? `Saved, but it has no effect: the ${saved.source}'s value stays in force`
        : `Saved: ${policy.form.title}`;
    },
  });

/** @param {string} path @param {Policy} policy */
const askToReset = (path, { name, form }) =>
  askToConfirm({
    title: `Reset ${form.title}`,
    label: "Reset",
    warning: `The value of the level above takes effect at once.${form.group === "Storage" ? " That can delete messages for good." : ""}`,
    act: () => change("DELETE", `${path}/${name}`).then(() => `Reset: ${form.title}`),
  });

/** @param {{path: string, level: string, policy: Policy}} props */
function Row({ path, level, policy }) {
  const { title } = policy.form;
  const reset = () => askToReset(path, policy);
  return html`<tr>
    <th scope="row">${title}<p class="hint">${policy.summary}</p></th>
    <td>
      <${PolicyValue} policy=${policy} />
      ${isIdle(policy, level) && html`<p class="hint">What is set on this ${level} has no effect.</p>`}
    </td>
    <td><${Badge} tone=${policy.source === level ? "accent" : ""}>${policy.source}<//></td>
    <td class="actions">
      <${RowButton} label="Edit" of=${title} onClick=${() => edit(path, level, policy)} />
      ${policy.own !== null && html`<${RowButton} label="Reset" of=${title} onClick=${reset} />`}
    </td>
  </tr>`;
}

/** @param {{path: string, level: string, policies: Policy[]}} props */
function Groups({ path, level, policies }) {
  const groups = [...new Set(policies.map((policy) => policy.form.group))];
  if (groups.length === 0) return html`<${Empty}>Nothing matches.<//>`;
  return groups.map(
    (group) => html`<${Section} key=${group} title=${group}>
      <div class="table policies">
        <table>
          <thead>
            <tr><th>Policy</th><th>In effect</th><th>From</th><th aria-label="Actions"></th></tr>
          </thead>
          <tbody>
            ${policies
              .filter((policy) => policy.form.group === group)
              .map(
                (policy) =>
                  html`<${Row} key=${policy.name} path=${path} level=${level} policy=${policy} />`,
              )}
          </tbody>
        </table>
      </div>
    <//>`,
  );
}

/** `children` come first, unless the list is narrowed. @param {{path: string, level: string, children?: import("../ui/page.js").Children}} props */
export function Policies({ path, level, children }) {
  const loaded = useGet(path, 5000);
  const [search, ownOnly] = [useQuery("q"), useQuery("own") !== ""];
  /** @param {Policy} policy */
  const isWanted = ({ form, name, summary, own }) =>
    form &&
    (!ownOnly || own !== null) &&
    matches(`${form.title} ${form.group} ${name} ${summary}`, search);
  return html`<div class="toolbar">
      <${Search} label="Search policies" />
      <${Switch} label="Which policies" options=${{ "": "All", true: `Set on this ${level}` }} value=${ownOnly ? "true" : ""}
        onChange=${(/** @type {string} */ own) => setQuery({ own })} />
    </div>
    <${Await} from=${loaded}>${(/** @type {Policy[]} */ all) => html`
      ${matches("roles permissions grants tokens", search) && children}
      <${Groups} path=${path} level=${level} policies=${all.filter(isWanted).sort((a, b) => a.form.order - b.form.order)} />`}<//>`;
}
