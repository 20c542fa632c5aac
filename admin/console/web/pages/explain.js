// The broker's own reasons for why something is stuck.
import { html } from "../vendor/libraries.js";
import { useGet } from "../lib/load.js";
import { join, topicPart } from "../lib/names.js";
import { CloseButton, openDialog } from "../ui/dialog.js";
import { Await, Badge, Section } from "../ui/page.js";

/** @typedef {import("../lib/names.js").Topic} Topic */
/** @typedef {{code: string, message: string, about: string, partitions?: number[]}} Reason */

const WELL = ["caught_up", "delivering", "reading"];

/** @param {Topic} topic @param {string[]} subscription none or one */
const pathOf = (topic, ...subscription) =>
  [`/geminga/v1/explain/${topicPart(topic)}`, ...subscription.map((name) => join(name))].join("/");

/** @param {{reason: Reason}} props */
const Code = ({ reason: { code, about } }) =>
  html`<${Badge} tone=${WELL.includes(code) ? "good" : about === "storage" ? "" : "warning"}>${code.replaceAll("_", " ")}<//>`;

/** @param {{reasons: Reason[]}} props */
const Reasons = ({ reasons }) =>
  html`<ul class="reasons">
    ${reasons.map(
      (reason) => html`<li>
        <span><${Code} reason=${reason} /></span>
        <span>${reason.message}${reason.partitions && html` <span class="muted">In ${reason.partitions.join(", ")}</span>`}</span>
      </li>`,
    )}
  </ul>`;

/** Nothing, while there are no such reasons. @param {{topic: Topic, about: string, title: string}} props */
export function TopicReasons({ topic, about, title }) {
  /** @type {Reason[]} */
  const all = useGet(pathOf(topic), 3000).data?.reasons ?? [];
  const reasons = all.filter((reason) => reason.about === about);
  return (
    reasons.length > 0 &&
    html`<${Section} title=${title}><div class="card"><${Reasons} reasons=${reasons} /></div><//>`
  );
}

/** @param {{path: string}} props */
const LiveReasons = ({ path }) =>
  html`<${Await} from=${useGet(path, 1000)}>${(/** @type {any} */ answer) => html`<${Reasons} reasons=${answer.reasons} />`}<//>
    <${CloseButton} />`;

/** A subscription's first reason, which opens them all. Unless it is `live`, only the opener.
 * @param {{topic: Topic, name: string, live: boolean}} props */
export function SubscriptionState({ topic, name, live }) {
  const path = pathOf(topic, name);
  const reason = useGet(live ? path : null, 2000).data?.reasons[0];
  const open = () => openDialog(`Delivery to ${name}`, html`<${LiveReasons} path=${path} />`);
  return html`<button class="state" aria-label="Explain ${name}" title=${reason?.message} onClick=${open}>
    ${reason ? html`<${Code} reason=${reason} />` : html`<${Badge}>explain<//>`}
  </button>`;
}
