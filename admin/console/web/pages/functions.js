// A namespace's functions, sources and sinks, as the functions worker tells of them.
import { html } from "../vendor/libraries.js";
import { change, get } from "../lib/api.js";
import { count } from "../lib/format.js";
import { unlessGone, useLoaded } from "../lib/load.js";
import { join, namespaceName, namespacePart, parseTopic } from "../lib/names.js";
import { topicLink } from "../lib/route.js";
import { time } from "../lib/time.js";
import { CloseButton, askToConfirm, askToDelete, openDialog, report } from "../ui/dialog.js";
import { Code } from "../ui/json.js";
import { Await, Badge, Empty, Facts, Section } from "../ui/page.js";
import { RowButton, Table } from "../ui/table.js";
import { Packages } from "./packages.js";

/** @typedef {import("../lib/names.js").Namespace} Namespace */
/** @typedef {import("../lib/session.js").Rights} Rights */
/** @typedef {{instanceId: number, status: Record<string, any>}} Instance */
/** @typedef {{exceptionString: string, timestampMs: number}} Thrown */

/**
 * What differs between the three kinds of component.
 * @typedef {object} Kind
 * @property {string} noun
 * @property {"functions" | "sources" | "sinks"} plural as its routes and its grant have it
 * @property {string} title
 * @property {string} received the field of an instance's status that counts what came in
 * @property {string} done the same for what went out
 * @property {string} thrower the word in the fields that tell of its own code's exceptions
 * @property {boolean} reads whether it has input topics
 * @property {string} [output] the field of its configuration that names the output topic
 */

/** @type {Kind[]} */
const KINDS = [
  {
    noun: "function",
    plural: "functions",
    title: "Functions",
    received: "numReceived",
    done: "numSuccessfullyProcessed",
    thrower: "User",
    reads: true,
    output: "output",
  },
  {
    noun: "source",
    plural: "sources",
    title: "Sources",
    received: "numReceivedFromSource",
    done: "numWritten",
    thrower: "Source",
    reads: false,
    output: "topicName",
  },
  {
    noun: "sink",
    plural: "sinks",
    title: "Sinks",
    received: "numReadFromPulsar",
    done: "numWrittenToSink",
    thrower: "Sink",
    reads: true,
  },
];

const PERIOD_MS = 2000;

/** An exception without a message leaves no error, and a stop leaves no restarts.
 * @param {Instance} instance */
const troubleOf = ({ status }) =>
  status?.error ||
  (!status?.running && status?.numRestarts > 0 && "It keeps failing. See the worker's log.");

/** A row of the table. One whose status cannot be had is still listed, so that it can be deleted.
 * @param {Kind} kind @param {string} list @param {string} name */
async function loadComponent(kind, list, name) {
  const path = `${list}/${join(name)}`;
  const [config, status] = await Promise.all([
    get(path),
    get(`${path}/status`).catch((error) => ({ trouble: error.message })),
  ]);
  /** @type {Instance[]} */
  const instances = status.instances ?? [];
  /** @param {string} field @returns {any[]} */
  const all = (field) => instances.flatMap((instance) => instance.status?.[field] ?? []);
  /** @param {string} field @returns {number} */
  const sum = (field) => all(field).reduce((total, number) => total + number, 0);
  /** @type {Thrown[]} */
  const thrown = [...all(`latest${kind.thrower}Exceptions`), ...all("latestSystemExceptions")];
  return {
    kind,
    path,
    name,
    config,
    instances,
    running: /** @type {number | undefined} */ (status.numRunning),
    wanted: /** @type {number} */ (status.numInstances),
    trouble: /** @type {string | undefined} */ (
      status.trouble ?? instances.map(troubleOf).find(Boolean)
    ),
    received: sum(kind.received),
    done: sum(kind.done),
    errors: sum(`num${kind.thrower}Exceptions`) + sum("numSystemExceptions"),
    thrown: thrown.toSorted((a, b) => b.timestampMs - a.timestampMs),
  };
}

/** @typedef {Awaited<ReturnType<typeof loadComponent>>} Component */

/** @param {Kind} kind @param {Namespace} namespace */
async function loadKind(kind, namespace) {
  const list = `/admin/v3/${kind.plural}/${namespacePart(namespace)}`;
  /** @type {string[]} */
  const names = await get(list);
  return unlessGone(names.map((name) => loadComponent(kind, list, name)));
}

/** The worker keeps a topic's name as it was typed, and a short one is in public/default.
 * @param {{name: string, from: Namespace}} props */
function TopicName({ name, from }) {
  const rest = name.includes("/") ? name : `public/default/${name}`;
  const topic = parseTopic(name.includes("://") ? name : `persistent://${rest}`);
  const isNear = topic.domain === "persistent" && namespaceName(topic) === namespaceName(from);
  return html`<a href=${topicLink(topic)}>${isNear ? topic.name : name}</a>`;
}

/** @param {Component} component */
const inputsOf = ({ config }) =>
  Object.entries(config.inputSpecs ?? {}).map(
    ([name, spec]) =>
      html`<div>${spec.regexPattern ? html`<code>${name}</code>` : html`<${TopicName} name=${name} from=${config} />`}</div>`,
  );

/** @param {Component} component */
const outputOf = ({ config, kind }) =>
  kind.output &&
  config[kind.output] &&
  html`<${TopicName} name=${config[kind.output]} from=${config} />`;

/** @param {Component} component */
function stateOf({ running, wanted, trouble }) {
  if (running === undefined) return html`<${Badge} tone="warning">unknown<//>`;
  const tone = running === wanted ? "good" : running || trouble ? "warning" : "";
  return html`<${Badge} tone=${tone}>${running} of ${wanted} running<//>`;
}

/** @param {Instance} instance @returns {import("../ui/page.js").Fact} */
const instanceFact = ({ instanceId, status }) => [
  `Instance ${instanceId}`,
  [
    status?.running ? "running" : "not running",
    status?.numRestarts && `restarts: ${count(status.numRestarts)}`,
    status?.error,
  ]
    .filter(Boolean)
    .join(", "),
];

/** @param {Component} component */
const showDetails = ({ kind, name, config, instances, trouble, thrown }) =>
  openDialog(
    `The ${kind.noun} ${name}`,
    html`<${Facts} facts=${[
      ["Class", config.className],
      ["Guarantee", config.processingGuarantees],
      [
        "Dead letters",
        config.deadLetterTopic &&
          html`<${TopicName} name=${config.deadLetterTopic} from=${config} />`,
      ],
      ["Log", config.logTopic && html`<${TopicName} name=${config.logTopic} from=${config} />`],
      ["Status", instances.length === 0 && trouble],
      ...instances.map(instanceFact),
    ]} />
    ${thrown.map(
      ({ timestampMs, exceptionString }) =>
        html`<div><p class="hint">Thrown at ${time(timestampMs)}</p><${Code}>${exceptionString}<//></div>`,
    )}
    <${CloseButton} />`,
  );

/** @param {Component} component */
const start = ({ path, name }) => report(change("POST", `${path}/start`), `Started ${name}`);

/** @param {Component} component */
const askToStop = ({ path, name }) =>
  askToConfirm({
    title: `Stop ${name}`,
    label: "Stop",
    warning: "It handles nothing until it is started again.",
    act: () => change("POST", `${path}/stop`).then(() => `Stopped ${name}`),
  });

/** @param {Component} component */
const askToRestart = ({ path, name }) =>
  askToConfirm({
    title: `Restart ${name}`,
    label: "Restart",
    warning: "Its counts start from 0, and it may handle unacknowledged messages again.",
    act: () => change("POST", `${path}/restart`).then(() => `Restarted ${name}`),
  });

/** @param {Component} component */
const askToRemove = ({ kind, path, name, config }) =>
  askToDelete({
    kind: kind.noun,
    name,
    warning:
      kind.reads && config.cleanupSubscription
        ? "It stops, and its subscriptions are deleted with their backlogs. Its topics stay."
        : "It stops. Its topics and their subscriptions stay.",
    remove: () => change("DELETE", path),
  });

/** An instance that keeps failing is not running, and yet can be stopped. @param {Component} row */
const actionsOf = (row) => html`
  <${RowButton} label="Details" of=${row.name} onClick=${() => showDetails(row)} />
  ${row.running !== row.wanted && html`<${RowButton} label="Start" of=${row.name} onClick=${() => start(row)} />`}
  ${
    Boolean(row.running || row.trouble) &&
    html`<${RowButton} label="Stop" of=${row.name} onClick=${() => askToStop(row)} />
    <${RowButton} label="Restart" of=${row.name} onClick=${() => askToRestart(row)} />`
  }
  <${RowButton} label="Delete" of=${row.name} danger onClick=${() => askToRemove(row)} />`;

/** @param {Component} row */
function nameOf({ name, trouble, thrown }) {
  const last = trouble ?? thrown[0]?.exceptionString;
  return html`${name}${last && html`<p class="hint last-error">${last}</p>`}`;
}

/** @param {Kind} kind @returns {import("../ui/table.js").Column[]} */
const columnsOf = (kind) => [
  { key: "name", label: "Name", cell: nameOf },
  { label: "Instances", cell: stateOf },
  ...(kind.reads ? [{ label: "Inputs", cell: inputsOf }] : []),
  ...(kind.output ? [{ label: "Output", cell: outputOf }] : []),
  { key: "received", label: "Received", figure: count },
  { key: "done", label: "Done", figure: count },
  { key: "errors", label: "Errors", figure: count },
  { label: "", cell: actionsOf },
];

/** @param {{namespace: Namespace, kinds: Kind[]}} props */
function Components({ namespace, kinds }) {
  const key = [namespacePart(namespace), ...kinds.map(({ plural }) => plural)].join(" ");
  const load = () => Promise.all(kinds.map((kind) => loadKind(kind, namespace)));
  const loaded = useLoaded(key, load, PERIOD_MS);
  /* The broker has no worker, or its worker is down. Its reason says which, and what to do. */
  if (loaded.error?.status === 409 || loaded.error?.status === 503) {
    return html`<${Empty}>${loaded.error.message}<//>`;
  }
  return html`<${Await} from=${loaded}>${(/** @type {Component[][]} */ lists) =>
    kinds.map(
      (kind, place) => html`<${Section} key=${kind.noun} title=${kind.title}>
        <${Table} id=${kind.plural} columns=${columnsOf(kind)} rows=${lists[place]} empty="No ${kind.plural} yet." />
      <//>`,
    )}<//>`;
}

/** Whether the tab has anything for the role. @param {Rights} may */
export const maySeeFunctions = (may) => may.packages || KINDS.some(({ plural }) => may[plural]);

/** @param {{namespace: Namespace, may: Rights}} props */
export const Functions = ({ namespace, may }) =>
  html`<${Components} namespace=${namespace} kinds=${KINDS.filter(({ plural }) => may[plural])} />
    ${may.packages && html`<${Packages} namespace=${namespace} />`}`;
