// The figures that a topic, a bundle and a namespace all have: as columns, and as live plots.
import { html, uPlot, useEffect, useMemo, useRef, useState } from "../vendor/libraries.js";
import { bytes, count, rate, throughput } from "../lib/format.js";
import { theme } from "../lib/theme.js";
import { time } from "../lib/time.js";

/** @typedef {Record<string, number>} Figures */
/** @typedef {Figures & {at: number}} Sample */
/** @typedef {{title: string, format: (value: number) => string, lines: [key: string, label: string][], binary?: boolean}} Chart */

/** Pulsar counts a backlog in entries, and a batch of messages is one. */
export const BACKLOG_COLUMN = { key: "msgBacklog", label: "Backlog, entries", figure: count };

/** @type {import("./table.js").Column[]} */
export const TRAFFIC_COLUMNS = [
  { key: "msgRateIn", label: "In/s", figure: rate },
  { key: "msgRateOut", label: "Out/s", figure: rate },
  BACKLOG_COLUMN,
  { key: "storageSize", label: "Storage", figure: bytes },
];

/** @type {Chart[]} */
const CHARTS = [
  {
    title: "Messages a second",
    format: rate,
    lines: [
      ["msgRateIn", "In"],
      ["msgRateOut", "Out"],
    ],
  },
  {
    title: "Throughput",
    format: throughput,
    binary: true,
    lines: [
      ["msgThroughputIn", "In"],
      ["msgThroughputOut", "Out"],
    ],
  },
  {
    title: "Storage",
    format: bytes,
    binary: true,
    lines: [
      ["storageSize", "Stored"],
      ["backlogSize", "Backlog"],
    ],
  },
  { title: "Backlog", format: count, lines: [["msgBacklog", "Entries"]] },
];

const HEIGHT = 130;
const NARROWEST_S = 30;
const WIDEST_S = 600;
const LONGEST_GAP_S = 15;
const MOST_SUBJECTS = 50;

/** The broker keeps no history, so the plots start when a subject is first seen. @type {Map<string, Sample[]>} */
const histories = new Map();

/** @param {string} subject @param {Figures} figures */
function record(subject, figures) {
  const at = Date.now() / 1000;
  const samples = (histories.get(subject) ?? []).filter((sample) => sample.at > at - WIDEST_S);
  const last = samples.at(-1);
  if (last && at - last.at > LONGEST_GAP_S) samples.push({ at: last.at + 1 });
  const lines = CHARTS.flatMap((chart) => chart.lines);
  samples.push({ ...Object.fromEntries(lines.map(([key]) => [key, figures[key] ?? 0])), at });
  histories.delete(subject);
  histories.set(subject, samples);
  if (histories.size > MOST_SUBJECTS) histories.delete([...histories.keys()][0]);
  return samples;
}

/** A round top for the axis, with a round half. @param {number} highest @param {boolean} [binary] */
function ceiling(highest, binary) {
  if (binary) return 2 ** Math.ceil(Math.log2(Math.max(highest * 1.05, 1024)));
  const decade = 10 ** Math.floor(Math.log10(Math.max(highest, 1)));
  return decade * ([2, 4, 6, 10].find((step) => step * decade > highest * 1.05) ?? 20);
}

/** @param {Chart} chart @param {HTMLElement} host @param {(index: number | null) => void} onHover @returns {import("uplot").Options} */
function optionsFor(chart, host, onHover) {
  const style = getComputedStyle(host);
  const colour = (/** @type {string} */ name) => style.getPropertyValue(name);
  const axis = {
    stroke: colour("--muted"),
    font: `11px ${style.fontFamily}`,
    ticks: { show: false },
  };
  return {
    width: host.clientWidth,
    height: HEIGHT,
    padding: [8, 4, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: "traffic" }, points: { show: false } },
    hooks: { setCursor: [(plot) => onHover(plot.cursor.idx ?? null)] },
    scales: {
      x: { time: false, range: (plot) => [Math.min(plot.data[0][0] ?? 0, -NARROWEST_S), 0] },
      y: { range: (_plot, _low, high) => [0, ceiling(high ?? 0, chart.binary)] },
    },
    axes: [
      {
        ...axis,
        size: 22,
        space: 60,
        incrs: [10, 30, 60, 120, 300],
        grid: { show: false },
        values: (_, ticks) =>
          ticks.map((s) => (s === 0 ? "" : s % 60 ? `${s} s` : `${s / 60} min`)),
      },
      {
        ...axis,
        size: chart.binary ? 66 : 40,
        grid: { stroke: colour("--line"), width: 1 },
        splits: (_plot, _axis, _low, high) => [0, high / 2, high],
        values: (_, ticks) => ticks.map(chart.binary ? chart.format : rate),
      },
    ],
    series: [
      {},
      ...chart.lines.map((_, index) => ({
        stroke: colour(`--series-${index}`),
        fill: `${colour(`--series-${index}`)}18`,
        dash: index ? [5, 3] : [],
        width: 1.5,
        points: { show: false },
      })),
    ],
  };
}

/** @param {{chart: Chart, samples: Sample[]}} props */
function Plot({ chart, samples }) {
  const host = useRef(/** @type {HTMLElement | null} */ (null));
  const [plot, setPlot] = useState(/** @type {import("uplot") | null} */ (null));
  const [hovered, setHovered] = useState(/** @type {number | null} */ (null));
  const latest = samples[samples.length - 1];
  useEffect(() => {
    const element = /** @type {HTMLElement} */ (host.current);
    const made = new uPlot(optionsFor(chart, element, setHovered), undefined, element);
    const observer = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    observer.observe(element);
    setPlot(made);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [theme.use()]);
  useEffect(() => {
    const lines = chart.lines.map(([key]) => samples.map((sample) => sample[key] ?? null));
    plot?.setData([samples.map((sample) => sample.at - latest.at), ...lines]);
  }, [plot, samples]);

  const shown = samples[hovered ?? -1] ?? latest;
  return html`<figure class="plot" aria-label=${chart.title}>
    <figcaption>
      <span>${chart.title}</span>
      <span>${shown !== latest && time(shown.at * 1000).slice(11)}</span>
    </figcaption>
    <dl>
      ${chart.lines.map(
        ([key, label], index) =>
          html`<div><dt class="series-${index}">${label}</dt><dd>${chart.format(shown[key] ?? 0)}</dd></div>`,
      )}
    </dl>
    <div ref=${host} class="canvas" aria-hidden="true"></div>
  </figure>`;
}

/** Each new `figures` object is a sample. @param {{subject: string, figures: Figures}} props */
export function Plots({ subject, figures }) {
  const samples = useMemo(() => record(subject, figures), [subject, figures]);
  return html`<div class="plots">
    ${CHARTS.map((chart) => html`<${Plot} key=${chart.title} chart=${chart} samples=${samples} />`)}
  </div>`;
}
