// The segments of a scalable topic, drawn over the range of key hashes. Each lies under its parents.
import { html, useState } from "../vendor/libraries.js";
import { change } from "../lib/api.js";
import { count, plural, rate, throughput } from "../lib/format.js";
import { scalablePath } from "../lib/names.js";
import { time } from "../lib/time.js";
import { askToConfirm } from "../ui/dialog.js";
import { Badge, Facts, Section } from "../ui/page.js";

/** @typedef {import("../lib/names.js").Topic} Topic */

/**
 * The topic's metadata for a segment, with its figures.
 * @typedef {object} Segment
 * @property {number} segmentId
 * @property {{start: number, end: number}} hashRange with both its ends
 * @property {boolean} active
 * @property {number[]} parentIds
 * @property {number[]} childIds
 * @property {number} createdAtMs
 * @property {number} sealedAtMs
 * @property {string} [legacyTopicName] if it was a partition before the topic became scalable
 * @property {number} [entryBuckets]
 * @property {Record<string, number>} [load]
 * @property {number} backlog
 */

const HASHES = 0x10000;

/** @param {Segment} segment */
const rangeOf = ({ hashRange: { start, end } }) =>
  [start, end].map((hash) => hash.toString(16).padStart(4, "0")).join("–");

/** @param {Segment} segment */
const shareOf = ({ hashRange: { start, end } }) =>
  `${Number(((100 * (end - start + 1)) / HASHES).toPrecision(3))}% of the keys`;

/**
 * Places the segments on a grid. A column is as wide as its share of the keys, but never too narrow
 * to click. A segment reaches from below its parents down to its children, or to the bottom.
 * @param {Segment[]} segments the oldest first
 */
function layOut(segments) {
  const ends = segments.flatMap(({ hashRange }) => [hashRange.start, hashRange.end + 1]);
  const edges = [...new Set(ends)].sort((a, b) => a - b);
  /** @type {Map<number, number>} */
  const rows = new Map();
  /* The partitions of a migrated topic may each have held any key, so each has a row to itself. */
  let partitions = 0;
  for (const { segmentId, parentIds, legacyTopicName } of segments) {
    const above = legacyTopicName ? [partitions++] : parentIds.map((id) => rows.get(id) ?? 0);
    rows.set(segmentId, 1 + Math.max(0, ...above));
  }
  const bottom = 1 + Math.max(...rows.values());
  /** @param {Segment} segment */
  function areaOf({ segmentId, childIds, hashRange, legacyTopicName }) {
    const top = rows.get(segmentId) ?? 1;
    const below = legacyTopicName ? [top + 1] : childIds.map((id) => rows.get(id) ?? bottom);
    const [left, right] = [hashRange.start, hashRange.end + 1].map((at) => edges.indexOf(at) + 1);
    return `${top} / ${left} / ${Math.min(bottom, ...below)} / ${right}`;
  }
  const columns = edges.slice(1).map((edge, place) => `minmax(32px, ${edge - edges[place]}fr)`);
  return { columns: columns.join(" "), areaOf };
}

const SEALING =
  "Producers move on by themselves, and consumers still get what is stored. Auto-scaling may change the layout again.";

/** @param {Topic} topic @param {Segment} segment */
const askToSplit = (topic, { segmentId: id }) =>
  askToConfirm({
    title: `Split segment ${id}`,
    label: "Split",
    warning: `It is sealed for good, and each half of its range gets a new segment. ${SEALING}`,
    act: () =>
      change("POST", `${scalablePath(topic)}/split/${id}`).then(() => `Split segment ${id}`),
  });

/** @param {Topic} topic @param {number} id @param {number} other */
const askToMerge = (topic, id, other) =>
  askToConfirm({
    title: `Merge segments ${id} and ${other}`,
    label: "Merge",
    warning: `They are sealed for good, and one new segment gets both their ranges. ${SEALING}`,
    act: () =>
      change("POST", `${scalablePath(topic)}/merge/${id}/${other}`).then(
        () => `Merged segments ${id} and ${other}`,
      ),
  });

/** @param {{topic: Topic, segment: Segment, segments: Segment[]}} props */
function Changes({ topic, segment, segments }) {
  const { start, end } = segment.hashRange;
  const neighbours = segments.filter(
    ({ active, hashRange }) =>
      active && (hashRange.end + 1 === start || hashRange.start === end + 1),
  );
  return html`${start < end && html`<button onClick=${() => askToSplit(topic, segment)}>Split</button>`}
    ${neighbours.map(
      ({ segmentId: other }) =>
        html`<button onClick=${() => askToMerge(topic, segment.segmentId, other)}>Merge with ${other}</button>`,
    )}`;
}

/** @param {{segment: Segment, children?: import("../ui/page.js").Children}} props */
const Chosen = ({ segment, segment: { load = {} }, children }) =>
  html`<div class="chosen">
    <header class="section">
      <div class="title"><h3>Segment ${segment.segmentId}</h3>
        <${Badge} tone=${segment.active ? "good" : ""}>${segment.active ? "active" : "sealed"}<//></div>
      <div class="buttons">${children}</div>
    </header>
    <div class="pair">
      <${Facts} facts=${[
        ["Key hashes", `${rangeOf(segment)}, ${shareOf(segment)}`],
        ["Was", segment.legacyTopicName],
        ["Parents", segment.parentIds.join(", ")],
        ["Children", segment.childIds.join(", ")],
        ["Created", segment.createdAtMs > 0 && time(segment.createdAtMs)],
        ["Sealed", segment.sealedAtMs > 0 && time(segment.sealedAtMs)],
      ]} />
      <${Facts} facts=${[
        ["In", `${rate(load.msgRateIn)}/s, ${throughput(load.byteRateIn)}`],
        ["Out", `${rate(load.msgRateOut)}/s, ${throughput(load.byteRateOut)}`],
        ["Backlog, entries", count(segment.backlog)],
        ["Buckets", segment.entryBuckets],
      ]} />
    </div>
  </div>`;

/** @param {{topic: Topic, segments: Segment[], mayChange?: boolean}} props */
export function Segments({ topic, segments, mayChange }) {
  const [chosenId, choose] = useState(-1);
  const active = segments.filter((segment) => segment.active);
  const chosen = segments.find(({ segmentId }) => segmentId === chosenId) ?? active[0];
  const kin = [...chosen.parentIds, ...chosen.childIds];
  const { columns, areaOf } = layOut(segments);
  /** @param {Segment} segment */
  function blockOf(segment) {
    const { segmentId: id, load = {} } = segment;
    const state = segment.active ? "active" : "sealed";
    const figures = segment.active
      ? `${rate(load.msgRateIn)}/s in · ${rate(load.msgRateOut)}/s out`
      : `sealed · ${segment.backlog ? `backlog of ${count(segment.backlog)}` : "no backlog"}`;
    return html`<button key=${id} class="segment ${state} ${kin.includes(id) ? "kin" : ""}" style=${{ gridArea: areaOf(segment) }}
      aria-label="Segment ${id}, ${state}" aria-pressed=${segment === chosen} title=${figures} onClick=${() => choose(id)}>
      <span><strong>${id}</strong> <code>${rangeOf(segment)}</code></span>
      <span>${figures}</span>
    </button>`;
  }
  const summary = `${plural(active.length, "active segment")}, ${count(segments.length - active.length)} sealed`;
  return html`<${Section} title="Segments" actions=${html`<span class="muted">${summary}</span>`}>
    <div class="card">
      <div class="drawing"><div class="segments" style=${{ gridTemplateColumns: columns }}>${segments.map(blockOf)}</div></div>
      <p class="axis hint" aria-hidden="true"><code>0000</code>the hash of a key<code>ffff</code></p>
      <${Chosen} segment=${chosen}>
        ${mayChange && chosen.active && html`<${Changes} topic=${topic} segment=${chosen} segments=${segments} />`}
      <//>
    </div>
  <//>`;
}
