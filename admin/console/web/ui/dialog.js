// Dialogs, and the short notices that tell how an action went.
import { html, useEffect, useLayoutEffect, useRef, useState } from "../vendor/libraries.js";
import { change } from "../lib/api.js";
import { count } from "../lib/format.js";
import { route } from "../lib/route.js";
import { Signal } from "../lib/signal.js";
import { FieldError, Form, Text } from "./form.js";
import { Problem } from "./page.js";

/** @typedef {import("./page.js").Children} Children */
/** @typedef {import("./form.js").Values} Values */

const NOTICE_MS = 5000;
const MOST_REMARKS = 20;

const shown = new Signal(/** @type {{title: string, body: Children, id: number} | null} */ (null));
const notice = new Signal(/** @type {{text: string, failed: boolean} | null} */ (null));
let dialogs = 0;

/** @param {string} title @param {Children} body */
export const openDialog = (title, body) => shown.set({ title, body, id: ++dialogs });
export const closeDialog = () => shown.set(null);

/** @param {string} text */
export const notify = (text, failed = false) => notice.set({ text, failed });

/** @param {Error} error */
export const notifyFailure = (error) => notify(error.message, true);

/** For an action that needs no dialog. @param {Promise<unknown>} action @param {string} done */
export const report = (action, done) => action.then(() => notify(done), notifyFailure);

/**
 * A form in a dialog, which closes once `submit` has succeeded, with what that returns as a notice.
 * @param {{title: string, label: string, danger?: boolean, body: Children, submit: (values: Values) => Promise<string | void>}} form
 */
export function ask({ title, label, danger, body, submit }) {
  /** @param {Values} values */
  async function submitAndClose(values) {
    const own = shown.value;
    const done = await submit(values).catch((error) => {
      if (shown.value !== own) notifyFailure(error);
      throw error;
    });
    if (shown.value === own) closeDialog();
    if (done) notify(done);
  }
  openDialog(
    title,
    html`<${Form} label=${label} danger=${danger} submit=${submitAndClose} cancel=${closeDialog}>${body}<//>`,
  );
}

/**
 * For whatever one click must not do: it deletes, disconnects or lets somebody in.
 * @param {{title: string, label: string, warning: string, act: () => Promise<string | void>}} what
 */
export const askToConfirm = ({ title, label, warning, act }) =>
  ask({ title, label, danger: true, body: html`<p>${warning}</p>`, submit: act });

/** @param {string} path a namespace's, a bundle's or a topic's @param {string} name */
export const askToUnload = (path, name) =>
  askToConfirm({
    title: `Unload ${name}`,
    label: "Unload",
    warning:
      "Its producers and consumers are disconnected, and connect again. Non-persistent messages are lost meanwhile.",
    act: () => change("PUT", `${path}/unload`).then(() => `Unloaded ${name}`),
  });

/**
 * @param {{kind: string, name: string, warning: string, extra?: Children, remove: (values: Values) => Promise<unknown>}} what
 */
export const askToDelete = ({ kind, name, warning, extra, remove }) =>
  ask({
    title: `Delete the ${kind} ${name}`,
    label: "Delete",
    danger: true,
    body: html`<p>${warning}</p>
      <${Text} name="confirmation" label="Type its name to confirm" placeholder=${name} />
      ${extra}`,
    async submit(values) {
      if (values.text("confirmation") !== name.trim()) {
        throw new FieldError("confirmation", `Type ${name}`);
      }
      await remove(values);
      return `Deleted ${name}`;
    },
  });

/** @typedef {{signal: AbortSignal, say: (text: string) => void, remark: (text: string) => void}} Job */

/** @param {{run: (job: Job) => Promise<string>, ifStopped: string}} props */
function JobStatus({ run, ifStopped }) {
  const [running] = useState(() => new AbortController());
  const [status, say] = useState("Starting…");
  const [remarks, setRemarks] = useState({ first: /** @type {string[]} */ ([]), total: 0 });
  const [end, setEnd] = useState(/** @type {{error?: Error} | null} */ (null));
  useLayoutEffect(() => {
    /** @param {string} text */
    const remark = (text) =>
      setRemarks(({ first, total }) => ({
        first: [...first, text].slice(0, MOST_REMARKS),
        total: total + 1,
      }));
    run({ signal: running.signal, say, remark }).then(
      (outcome) => (say(outcome), setEnd({})),
      (error) =>
        setEnd({
          error: new Error(`${running.signal.aborted ? "Stopped" : error.message}. ${ifStopped}`),
        }),
    );
    return () => running.abort();
  }, []);
  return html`<p role="status">${status}</p>
    ${remarks.first.map((text) => html`<p class="remark">${text}</p>`)}
    ${remarks.total > MOST_REMARKS && html`<p class="muted">And ${count(remarks.total - MOST_REMARKS)} more.</p>`}
    <${Problem} error=${end?.error} />
    <div class="buttons">
      <button class=${end && "primary"} onClick=${end ? closeDialog : () => running.abort()}>${end ? "Close" : "Stop"}</button>
    </div>`;
}

/** Shows the progress of long work, which stops with its dialog.
 * @param {string} title @param {string} ifStopped what is left if it ends early @param {(job: Job) => Promise<string>} run gives the outcome */
export const showJob = (title, ifStopped, run) =>
  openDialog(title, html`<${JobStatus} run=${run} ifStopped=${ifStopped} />`);

/** A dialog may open under the pointer, in the middle of a double click. @param {MouseEvent} event */
function ignoreSecondClick(event) {
  if (event.detail > 1 && /** @type {Element} */ (event.target).closest("button, .choice")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

/** @param {{title: string, body: Children}} props */
function Dialog({ title, body }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  /* Closing it before it leaves the page gives the focus back to what opened it. */
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  /* A browser does not let a page refuse Escape for good. */
  function onCancel() {
    if (dialog.current?.querySelector("button[aria-busy=true]")) {
      notify("The request has been sent, and closing this does not take it back");
    }
    closeDialog();
  }
  return html`<dialog ref=${dialog} aria-labelledby="dialog-title" onCancel=${onCancel} onClickCapture=${ignoreSecondClick}>
    <h2 id="dialog-title">${title}</h2>
    ${body}
  </dialog>`;
}

export function Overlays() {
  const dialog = shown.use();
  const current = notice.use();
  useLayoutEffect(() => () => void (shown.value && closeDialog()), [route.use().path]);
  useEffect(() => {
    const timer =
      current && setTimeout(() => notice.set(null), NOTICE_MS * (current.failed ? 3 : 1));
    return () => clearTimeout(timer ?? undefined);
  }, [current]);
  return html`${dialog && html`<${Dialog} key=${dialog.id} ...${dialog} />`}
    <div class="notices" role="status">
      ${current && html`<p class=${current.failed ? "notice failed" : "notice"}>${current.text}</p>`}
    </div>`;
}

/** @param {{children?: Children}} props */
export const CloseButton = ({ children }) =>
  html`<div class="buttons">${children}<button class="primary" onClick=${closeDialog}>Close</button></div>`;

/** @param {() => string | Promise<string>} text */
const copy = async (text) => navigator.clipboard.writeText(await text());

/** A browser offers its clipboard only to a secure or a local page.
 * @param {{text: () => string | Promise<string>, label?: string, quiet?: boolean}} props */
export const CopyButton = ({ text, label = "Copy", quiet }) =>
  navigator.clipboard &&
  html`<button type="button" class=${quiet ? "quiet" : null} onClick=${() => report(copy(text), "Copied")}>${label}</button>`;

/** Hands a file to the browser as a download. @param {string} name @param {Blob} contents */
export function saveFile(name, contents) {
  const href = URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
