// Which messages are wanted. The address holds that, so a search can be shared.
import { html } from "../vendor/libraries.js";
import { setQuery } from "../lib/route.js";
import { exactTime, parseTime } from "../lib/time.js";
import { ask } from "../ui/dialog.js";
import { FieldError, Form, Text, Time } from "../ui/form.js";

/** The fields of the form. With the text, `q`, these are all the filters. */
export const FIELDS = ["key", "property", "where", "since", "until"];

export const NO_FILTERS = Object.fromEntries(["q", ...FIELDS].map((name) => [name, ""]));

/** A time that cannot be read goes as it is, and the broker refuses it. @param {string | null} text */
function timeOf(text) {
  try {
    return text && parseTime(text);
  } catch {
    return text;
  }
}

/** The filters as the broker takes them. A tail has no range of time. @param {URLSearchParams} query */
export const filtersOf = (query, { tailing = false } = {}) => ({
  text: query.get("q"),
  key: query.get("key"),
  property: query.get("property"),
  where: query.get("where"),
  since: tailing ? null : timeOf(query.get("since")),
  until: tailing ? null : timeOf(query.get("until")),
});

/** The broker's refusal starts with the name of the filter. @param {Error} [error] */
export function faultIn(error) {
  const [, field, reason] = /^(\w+):? (.*)/s.exec(error?.message ?? "") ?? [];
  return FIELDS.includes(field) ? new FieldError(field, reason) : undefined;
}

/** A span stays as it was typed, and a date gets its zone, so that a link means the same anywhere.
 * @param {import("../ui/form.js").Values} values @param {string} name */
function timeToKeep(values, name) {
  const [ms, text] = [values.time(name), values.text(name)];
  return ms !== undefined && /^\d{4}-/.test(text) ? exactTime(ms).replace(".000", "") : text;
}

/** @param {{query: URLSearchParams, tailing: boolean, fault?: FieldError, onApply: () => void}} props */
export function Filters({ query, tailing, fault, onApply }) {
  /** @param {import("../ui/form.js").Values} values */
  async function submit(values) {
    setQuery({
      id: "",
      key: values.exact("key"),
      property: values.exact("property"),
      where: values.text("where"),
      since: timeToKeep(values, "since"),
      until: timeToKeep(values, "until"),
    });
    onApply();
  }
  /** A field begins anew when the address gives it another value. @param {string} name */
  const field = (name) => ({ name, key: name + query.get(name), initial: query.get(name) ?? "" });
  return html`<div class="card filters">
    <${Form} label="Apply" submit=${submit} error=${fault} cancelLabel="Clear" cancel=${(/** @type {any} */ event) => (event.target.form.reset(), setQuery(NO_FILTERS))}>
      <div class="fields">
        <${Text} ...${field("key")} label="Key" placeholder="Any" />
        <${Text} ...${field("property")} label="Property" placeholder="name, or name=value" />
        <div hidden=${tailing}><${Time} ...${field("since")} label="Published from" /></div>
        <div hidden=${tailing}><${Time} ...${field("until")} label="Published before" /></div>
      </div>
      <${Text} ...${field("where")} label="Condition" code placeholder='value.total > 100 and properties.region = "eu"'
        hint="Test a field such as value.items[*].price with =, !=, <, >, contains or exists. Join tests with and, or and not." />
    <//>
  </div>`;
}

export const askWhereToGo = () =>
  ask({
    title: "Go to a message",
    label: "Go",
    body: html`<${Text} name="place" label="Its id or index" placeholder="12:3:-1, or 1500" />
      <${Time} name="time" label="Or the first published from" />`,
    async submit(values) {
      const place = values.text("place").replaceAll(",", "");
      const from = { ...NO_FILTERS, id: "", tail: "", order: "oldest" };
      if (/^\d+$/.test(place)) setQuery({ ...from, where: `index >= ${BigInt(place)}` });
      else if (/^\d+:[-\d:;]+$/.test(place)) setQuery({ ...from, partition: "", id: place });
      else if (!place && values.text("time"))
        setQuery({ ...from, since: timeToKeep(values, "time") });
      else throw new FieldError("place", "Give an id such as 12:3:-1, an index or a time");
    },
  });
