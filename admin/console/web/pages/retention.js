// The fields of a retention. The API says "keep nothing" by two limits of 0, and here it is a choice.
import { html, useState } from "../vendor/libraries.js";
import { Choices, Quantity } from "../ui/form.js";

/** @typedef {{retentionTimeInMinutes: number, retentionSizeInMB: number}} Retention */

const MODES = { delete: "Delete them", retain: "Retain them, by time and size" };

/** @param {number} [limit] */
const limitOrNone = (limit = 0) => (limit > 0 ? limit : undefined);

/** @param {{initial?: Retention, mayInherit?: boolean}} props */
export function RetentionFields({ initial, mayInherit }) {
  const deletes = initial?.retentionTimeInMinutes === 0;
  const first = mayInherit ? "inherit" : deletes ? "delete" : "retain";
  const [mode, setMode] = useState(first);
  const options = { ...(mayInherit && { inherit: "As the broker's settings say" }), ...MODES };
  return html`<${Choices} single name="mode" label="Once messages are consumed" options=${options} initial=${[first]} onChange=${setMode} />
    <div class="pair" hidden=${mode !== "retain"}>
      <${Quantity} name="retentionTimeInMinutes" label="Retention time" kind="minutes" unit="days" placeholder="No limit"
        initial=${limitOrNone(initial?.retentionTimeInMinutes)} />
      <${Quantity} name="retentionSizeInMB" label="Retention size" kind="megabytes" unit="GiB" placeholder="No limit"
        initial=${limitOrNone(initial?.retentionSizeInMB)} hint="For each topic." />
    </div>`;
}

/** @param {import("../ui/form.js").Values} values @returns {Retention | undefined} */
export function readRetention(values) {
  const mode = values.text("mode");
  /** @param {string} name */
  const limit = (name) => (mode === "retain" ? (values.positive(name) ?? -1) : 0);
  if (mode === "inherit") return undefined;
  return {
    retentionTimeInMinutes: limit("retentionTimeInMinutes"),
    retentionSizeInMB: limit("retentionSizeInMB"),
  };
}
