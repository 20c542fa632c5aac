// Dialogs, and the short notices that tell how an action went.
import { html, useEffect, useLayoutEffect, useRef } from "../vendor/libraries.js";
import { change } from "../lib/api.js";
import { route } from "../lib/route.js";
import { Signal } from "../lib/signal.js";
import { FieldError, Form, Text } from "./form.js";

/** @typedef {import("./page.js").Children} Children */
/** @typedef {import("./form.js").Values} Values */

const NOTICE_MS = 5000;

const shown = new Signal(/** @type {{title: string, body: Children, id: number} | null} */ (null));
const notice = new Signal(/** @type {{text: string, failed: boolean} | null} */ (null));
let dialogs = 0;

/** @param {string} title @param {Children} body */
export const openDialog = (title, body) => shown.set({ title, body, id: ++dialogs });
export const closeDialog = () => shown.set(null);

/** @param {string} text */
export const notify = (text, failed = false) => notice.set({ text, failed });

/** For an action that needs no dialog. @param {Promise<unknown>} action @param {string} done */
export const report = (action, done) =>
  action.then(
    () => notify(done),
    (error) => notify(error.message, true),
  );

/**
 * A form in a dialog, which closes once `submit` has succeeded, with what that returns as a notice.
 * @param {{title: string, label: string, danger?: boolean, body: Children, submit: (values: Values) => Promise<string | void>}} form
 */
export function ask({ title, label, danger, body, submit }) {
  /** @param {Values} values */
  async function submitAndClose(values) {
    const own = shown.value;
    const done = await submit(values);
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
  return html`<dialog ref=${dialog} aria-labelledby="dialog-title" onCancel=${closeDialog} onClickCapture=${ignoreSecondClick}>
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

/** @param {{text: () => string, label?: string}} props */
export const CopyButton = ({ text, label = "Copy" }) =>
  navigator.clipboard &&
  html`<button type="button" onClick=${() => report(navigator.clipboard.writeText(text()), "Copied")}>${label}</button>`;
