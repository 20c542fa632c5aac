// The test controls: the clock and the faults.
import { html } from "../vendor/libraries.js";
import { change } from "../lib/api.js";
import { count, exactDuration, plural } from "../lib/format.js";
import { useGet } from "../lib/load.js";
import { time } from "../lib/time.js";
import { ask, report } from "../ui/dialog.js";
import { Quantity } from "../ui/form.js";
import { Await, Badge, Facts, Section } from "../ui/page.js";
import { RowButton, Table } from "../ui/table.js";

const FAULTS = "/geminga/v1/faults";
const CLOCK = "/geminga/v1/clock";

/** @param {number} aheadSeconds */
const lead = (aheadSeconds) => exactDuration(Math.round(1000 * aheadSeconds));

/** On every page, since a forgotten fault looks like a bug. */
export function ControlsBanner() {
  /** @type {{active: boolean, kind: string}[]} */
  const faults = useGet(FAULTS, 2000).data?.faults ?? [];
  const active = faults.filter((fault) => fault.active);
  const ahead = lead(useGet(CLOCK, 2000).data?.aheadSeconds ?? 0);
  const kinds = [...new Set(active.map((fault) => fault.kind))].join(", ");
  return html`<aside class=${active.length > 0 ? "banner warning" : "banner"} aria-label="Test controls">
    <span>${active.length > 0 ? `${plural(active.length, "fault")} on: ${kinds}.` : "Test controls are on."}</span>
    ${ahead && html`<span>The clock is ${ahead} ahead.</span>`}
    <a href="#/broker/controls">Manage</a>
  </aside>`;
}

const askToAdvance = () =>
  ask({
    title: "Advance the clock",
    label: "Advance",
    danger: true,
    body: html`<${Quantity} name="seconds" label="By" kind="seconds" unit="hours" hint="What expires meanwhile is deleted, and the clock never goes back." />`,
    async submit(values) {
      values.required("seconds");
      await change("POST", `${CLOCK}/advance`, { seconds: values.positive("seconds") });
      return "Advanced the clock";
    },
  });

const SHOWN_APART = ["id", "kind", "hits", "active"];

/** @type {import("../ui/table.js").Column[]} */
const COLUMNS = [
  {
    key: "kind",
    label: "Fault",
    cell: (fault) =>
      html`${fault.kind}<${Badge} tone=${fault.active ? "warning" : ""}>${fault.active ? "on" : "used up"}<//>`,
  },
  {
    label: "Scope",
    cell: (fault) =>
      Object.entries(fault)
        .filter(([key]) => !SHOWN_APART.includes(key))
        .map(
          ([key, value]) =>
            html`<span class="part"><span class="muted">${key}</span> ${String(value)}</span>`,
        ),
  },
  { key: "hits", label: "Hits", figure: count },
  {
    label: "",
    cell: ({ id }) =>
      html`<${RowButton} label="Remove" of="fault ${id}" onClick=${() => report(change("DELETE", `${FAULTS}/${id}`), "Removed the fault")} />`,
  },
];

export function Controls() {
  const clear = () => report(change("DELETE", FAULTS), "Cleared the faults");
  return html`<${Section} title="Faults" actions=${html`<button onClick=${clear}>Clear all faults</button>`}>
      <${Await} from=${useGet(FAULTS, 1000)}>${(/** @type {any} */ { faults }) =>
        html`<${Table} columns=${COLUMNS} rows=${faults} keyOf=${(/** @type {any} */ fault) => fault.id} empty="None. “geminga admin faults add” sets one." />`}<//>
    <//>
    <${Section} title="Clock" actions=${html`<button onClick=${askToAdvance}>Advance</button>`}>
      <${Await} from=${useGet(CLOCK, 1000)}>${(/** @type {any} */ clock) =>
        html`<div class="card"><${Facts} facts=${[
          ["The broker's time", time(clock.nowMs)],
          ["Ahead by", lead(clock.aheadSeconds) || "Nothing"],
        ]} /></div>`}<//>
    <//>`;
}
