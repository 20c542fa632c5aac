// A policy's value as text and as a form, by the description that the broker gives of its fields.
import { html } from "../vendor/libraries.js";
import { count } from "../lib/format.js";
import { useGet } from "../lib/load.js";
import { UNITS, quantityText } from "../lib/quantity.js";
import { Check, Choices, FieldError, Quantity, Select, Text, named } from "../ui/form.js";
import { Await } from "../ui/page.js";
import { RetentionFields, readRetention } from "./retention.js";

/** @typedef {{key?: string, label: string, kind: string, none?: number | null, choices?: string[]}} Field */
/** @typedef {{title: string, group: string, order: number, fields: Field[]}} PolicyForm */
/** @typedef {{name: string, summary: string, value: any, own: any, source: string, example: any, form: PolicyForm}} Policy */

/** Policies in which 0 is a limit like any other, and only -1 is none. */
const ZERO_COUNTS = /^(retention|offload|backlogSize)/;

/** Each of its many fields is inherited by itself. Its row shows the first few, and those set here. */
const AUTO_SCALING = "scalableTopicAutoScalePolicy";

/** The broker takes a period of 0 for one second. */
const PERIOD = "ratePeriodInSecond";

/** @param {Field} field @param {any} value */
const part = ({ key }, value) =>
  key === PERIOD ? Math.max(value?.[key] ?? 1, 1) : key ? value?.[key] : value;

/** @param {Policy} policy @param {Field} field */
function isNone(policy, field) {
  const value = part(field, policy.value);
  if (value == null || value === "") return true;
  if (field.none === undefined || typeof value !== "number") return false;
  return (
    value < 0 || value > Number.MAX_SAFE_INTEGER || (value === 0 && !ZERO_COUNTS.test(policy.name))
  );
}

/** @param {Policy} policy @param {Field} field */
function fieldText(policy, field) {
  const value = part(field, policy.value);
  if (isNone(policy, field)) return field.none === null || !field.key ? "None" : "No limit";
  if (UNITS[field.kind]) return quantityText(field.kind, value);
  if (field.kind === "switch") return value ? "Yes" : "No";
  if (Array.isArray(value)) return value.join(", ") || "None";
  return typeof value === "number" ? count(value) : value;
}

/** @param {{policy: Policy}} props */
export function PolicyValue({ policy }) {
  const { fields } = policy.form;
  const limits = fields.filter((field) => field.none !== undefined);
  const allNone = limits.every((field) => isNone(policy, field));
  /* A period or an action means nothing without a limit. */
  const idle = allNone && limits[0] === fields[0] && policy.name !== "retention";
  if (policy.value === null || idle) return html`<span class="muted">None</span>`;
  if (policy.name === "retention" && policy.value.retentionTimeInMinutes === 0) {
    return policy.source === "broker"
      ? html`<span class="muted">None, so consumed messages stay for a short grace</span>`
      : "Consumed messages are deleted at once";
  }
  if (fields.length === 1) return fieldText(policy, fields[0]);
  return fields
    .filter(
      ({ key = "" }, place) =>
        policy.name !== AUTO_SCALING || place < 3 || policy.own?.[key] != null,
    )
    .filter((field) => field.none !== null || !isNone(policy, field))
    .map(
      (field) =>
        html`<span class="part"><span class="muted">${field.label}</span> ${fieldText(policy, field)}</span>`,
    );
}

/** @param {{name: string, label: string, initial: string[]}} props */
const Clusters = (props) =>
  html`<${Await} from=${useGet("/admin/v2/clusters")}>${(/** @type {string[]} */ clusters) =>
    html`<${Choices} ...${props} options=${named(clusters)} />`}<//>`;

/** @param {{policy: Policy, field: Field}} props */
function PolicyField({ policy, field }) {
  const { kind, choices = [] } = field;
  const initial = isNone(policy, field) ? undefined : part(field, policy.value);
  const placeholder =
    field.none === undefined ? "" : field.none === null || !field.key ? "None" : "No limit";
  /* Whatever is wrong with a policy of one field is wrong with that. */
  const alias = field.key ?? policy.name;
  const about =
    policy.form.fields.length > 1 ? `${alias}|${field.label.replaceAll(" ", ".?")} must` : ".";
  const props = { name: field.key ?? "value", label: field.label, initial, alias, about };
  if (UNITS[kind]) {
    const unit = kind.endsWith("bytes") ? "MiB" : "minutes";
    return html`<${Quantity} ...${props} kind=${kind} unit=${unit} placeholder=${placeholder} />`;
  }
  if (kind === "switch") return html`<${Check} ...${props} />`;
  if (kind === "choice") return html`<${Select} ...${props} options=${choices} />`;
  if (kind === "choices") return html`<${Choices} ...${props} options=${named(choices)} />`;
  if (kind === "clusters") return html`<${Clusters} ...${props} />`;
  return html`<${Text} ...${props} placeholder=${placeholder} />`;
}

/** @param {{policy: Policy}} props */
export function PolicyFields({ policy }) {
  const { name, value, source, form } = policy;
  if (name !== "retention") {
    const fields = form.fields.map(
      (field) => html`<${PolicyField} policy=${policy} field=${field} />`,
    );
    return name === AUTO_SCALING
      ? html`${fields[0]}<div class="pair">${fields.slice(1)}</div>`
      : fields;
  }
  /* The broker's own 0 and 0 mean that it has no retention, and not that it deletes at once. */
  const isUnset = source === "broker" && value.retentionTimeInMinutes === 0;
  return html`<${RetentionFields} initial=${isUnset ? undefined : value} />`;
}

/** @param {Field} field @param {import("../ui/form.js").Values} values */
function readField({ key = "value", kind, none }, values) {
  if (kind === "switch") return values.flag(key);
  if (kind === "choices" || kind === "clusters") return values.all(key);
  const textual = kind === "text" || kind === "choice";
  const value = textual
    ? values.text(key) || undefined
    : values.number(key, { whole: kind !== "real" });
  if (Number(value) < 0 && !textual) {
    const advice = none === undefined ? "" : ". For no limit, leave it empty";
    throw new FieldError(key, `This must not be negative${advice}`);
  }
  if (value === 0 && key === PERIOD) throw new FieldError(key, "This must be more than 0");
  if (value === undefined && none === undefined) throw new FieldError(key, "This is needed");
  return value ?? none;
}

/** Fields that the form lacks keep what is set. @param {Policy} policy @param {import("../ui/form.js").Values} values */
export function readPolicy({ name, form: { fields }, own }, values) {
  if (name === "retention") return readRetention(values);
  if (!fields[0].key) return readField(fields[0], values);
  const isWanted = (/** @type {Field} */ { key = "" }) =>
    name !== AUTO_SCALING ||
    values.flag("pin") ||
    values.changed(key) ||
    values.changed(`${key}:unit`);
  const typed = Object.fromEntries(
    fields.filter(isWanted).map((field) => [field.key, readField(field, values)]),
  );
  const exact = Object.entries(own ?? {}).filter(
    ([, value]) => !(Number(value) > Number.MAX_SAFE_INTEGER),
  );
  return { ...Object.fromEntries(exact), ...typed };
}
