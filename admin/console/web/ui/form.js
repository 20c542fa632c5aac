// Forms. The inputs hold their own values, so what was typed outlasts any error and any refresh.
import {
  createContext,
  html,
  useContext,
  useId,
  useLayoutEffect,
  useRef,
  useState,
} from "../vendor/libraries.js";
import { UNITS, parseQuantity, quantityText, unitFor } from "../lib/quantity.js";
import { parseTime, zone } from "../lib/time.js";

/** @typedef {import("./page.js").Children} Children */
/** @typedef {{field?: string, message: string}} Fault */

const Faults = createContext(/** @type {Fault | null} */ (null));

export class FieldError extends Error {
  /** @param {string} field @param {string} message */
  constructor(field, message) {
    super(message);
    this.field = field;
  }
}

/** @template T @param {string} name the field that a failure is about @param {() => T} read */
function readAt(name, read) {
  try {
    return read();
  } catch (error) {
    throw new FieldError(name, /** @type {Error} */ (error).message);
  }
}

/** What has been typed into a form. Each reader throws a FieldError for what it cannot take. */
export class Values {
  #initial;

  /** @param {HTMLFormElement} form */
  constructor(form) {
    const blank = /** @type {HTMLFormElement} */ (form.cloneNode(true));
    blank.reset();
    this.data = new FormData(form);
    this.#initial = new FormData(blank);
    /** Every field holds what it began with. */
    this.untouched = ![...this.data.keys(), ...this.#initial.keys()].some(this.changed);
  }

  /** @param {string} name */
  changed = (name) => JSON.stringify(this.all(name)) !== JSON.stringify(this.#initial.getAll(name));
  /** @param {string} name */
  exact = (name) => String(this.data.get(name) ?? "");
  /** @param {string} name */
  text = (name) => this.exact(name).trim();
  /** @param {string} name */
  flag = (name) => this.data.has(name);
  /** @param {string} name */
  all = (name) => this.data.getAll(name).map(String);
  /** @param {string} name */
  list = (name) =>
    this.text(name)
      .split(/\s*,\s*/)
      .filter(Boolean);

  /** @param {string} name */
  required(name) {
    if (!this.text(name)) throw new FieldError(name, "This is needed");
    return this.text(name);
  }

  /** A unit that is typed after the number wins over the chosen one. An empty field is undefined.
   * @param {string} name */
  number(name, { whole = true } = {}) {
    const text = this.text(name);
    if (!text) return undefined;
    const kind = this.text(`${name}:kind`);
    if (kind && /[a-z]/i.test(text)) return readAt(name, () => parseQuantity(kind, text));
    if (!/^-?(\d{1,3}(,\d{3})+|\d*)\.?\d*$/.test(text) || !/\d/.test(text)) {
      throw new FieldError(name, "This must be a number, such as 10 or 1.5");
    }
    const unit = this.data.get(`${name}:unit`);
    const number = Number(text.replaceAll(",", "")) * Number(unit ?? 1);
    const rounded = unit && number >= 1 ? Math.round(number) : number;
    if (whole && !Number.isInteger(rounded))
      throw new FieldError(name, "This must be a whole number");
    if (Math.abs(number) > Number.MAX_SAFE_INTEGER) throw new FieldError(name, "This is too large");
    return rounded;
  }

  /** In milliseconds. An empty field is undefined. @param {string} name */
  time = (name) => (this.text(name) ? readAt(name, () => parseTime(this.text(name))) : undefined);

  /** @param {string} name */
  positive(name) {
    const number = this.number(name);
    if (number !== undefined && number <= 0) throw new FieldError(name, "This must be more than 0");
    return number;
  }
}

/** The server names a field by its key, and counts in the API's unit.
 * @param {string} message @param {DOMStringMap[]} fields @param {string} [kind] of the field at fault */
function inWordsOfForm(message, fields, kind) {
  const counted = kind
    ? message.replace(
        /\b(from|to|be|not|least|most|than|which is) (\d{1,15})\b/g,
        (_, word, number) =>
          [word, Number(number) ? quantityText(kind, Number(number)) : 0].join(" "),
      )
    : message;
  return counted.replace(/\b[a-z]+[A-Z]\w*/g, (key) => {
    const field = fields.find(({ field, alias }) => key === (alias ?? field));
    return field?.label ?? key;
  });
}

/**
 * A server's error goes to the field on show that it mentions first. If it mentions none, it is
 * about the whole form.
 * @param {HTMLFormElement} form @param {Error & {field?: string, status?: number}} error @returns {Fault}
 */
function blame(form, { field, status, message }) {
  if (field || !status || status === 401 || status === 403 || status >= 500)
    return { field, message };
  const fields = [.../** @type {NodeListOf<HTMLElement>} */ (form.querySelectorAll("[data-field]"))]
    .filter((element) => !element.closest("[hidden]"))
    .map(({ dataset }) => dataset);
  /** @param {DOMStringMap} field */
  const place = ({ about, alias, field }) =>
    message.search(new RegExp(about ?? `\\b${alias ?? field}\\b`, "i"));
  const [first] = fields.filter((field) => place(field) >= 0).sort((a, b) => place(a) - place(b));
  return { field: first?.field, message: inWordsOfForm(message, fields, first?.kind) };
}

/** `error` is one that has come after the form was submitted.
 * @param {{submit: (values: Values) => Promise<unknown>, label: string, danger?: boolean, cancel?: () => void, cancelLabel?: string, error?: Fault, children?: Children}} props */
export function Form({ submit, label, danger, cancel, cancelLabel = "Cancel", error, children }) {
  const [own, setFault] = useState(/** @type {Fault | null} */ (null));
  const fault = own ?? error ?? null;
  const [busy, setBusy] = useState(false);
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));

  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  async function onSubmit(event) {
    const element = event.currentTarget;
    event.preventDefault();
    if (busy) return;
    setBusy(true);
    try {
      await submit(new Values(element));
      setFault(null);
    } catch (caught) {
      setFault(blame(element, /** @type {Error} */ (caught)));
    }
    setBusy(false);
  }

  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) =>
    void (
      event.key === "Enter" &&
      (event.ctrlKey || event.metaKey) &&
      form.current?.requestSubmit()
    );

  return html`<form ref=${form} novalidate autocomplete="off" onSubmit=${onSubmit} onKeyDown=${onKeyDown}>
    <${Faults.Provider} value=${fault}>${children}<//>
    ${fault && !fault.field && html`<p class="problem" role="alert">${fault.message}</p>`}
    <div class="buttons">
      ${cancel && html`<button type="button" disabled=${busy} onClick=${cancel}>${cancelLabel}</button>`}
      <button class=${danger ? "primary danger" : "primary"} aria-busy=${busy}>${label}</button>
    </div>
  </form>`;
}

/**
 * @typedef {object} FieldProps
 * @property {string} name
 * @property {string} label
 * @property {string} [hint]
 * @property {string} [alias] what the server calls it
 * @property {string} [about] a pattern for the server's errors that concern it, if not that name
 */

/** The lines after an error's first point at the mistake, so they keep their columns. @param {{text: string}} props */
function ErrorText({ text }) {
  const [reason, pointer] = text.split(/\n(.*)/s);
  return html`<div class="field-error" role="alert"><p>${reason}</p>${pointer && html`<pre>${pointer}</pre>`}</div>`;
}

/** @param {FieldProps & {group?: boolean, kind?: string, children: (attributes: object) => Children}} props */
function Field({ name, label, hint, alias, about, group, kind, children }) {
  const id = useId();
  const fault = useContext(Faults);
  const error = fault?.field === name && fault.message;
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  // With the error itself: any later, and it could take the focus from somebody who is typing.
  useLayoutEffect(() => {
    /** @type {HTMLElement | null | undefined} */
    const input = box.current?.querySelector("[aria-invalid=true]");
    input?.focus();
  }, [fault]);
  const attributes = { name, "aria-invalid": Boolean(error), "aria-describedby": `${id}-notes` };
  return html`<${group ? "fieldset" : "div"} ref=${box} class="field" data-field=${name}
    data-label=${label || null} data-alias=${alias} data-about=${about} data-kind=${kind}>
    ${label && (group ? html`<legend>${label}</legend>` : html`<label for=${id}>${label}</label>`)}
    ${children(group ? attributes : { ...attributes, id })}
    <div id="${id}-notes">
      ${error && html`<${ErrorText} text=${error} />`}
      ${hint && html`<p class="hint">${hint}</p>`}
    </div>
  <//>`;
}

/** @param {FieldProps & {initial?: string | number, placeholder?: string, type?: string, rows?: number, code?: boolean}} props */
export const Text = ({ initial = "", placeholder, type = "text", rows, code, ...field }) =>
  html`<${Field} ...${field}>${(/** @type {object} */ attributes) =>
    rows
      ? html`<textarea ...${attributes} rows=${rows} defaultValue=${initial} placeholder=${placeholder} spellcheck=${false} />`
      : html`<input ...${attributes} type=${type} class=${code ? "mono" : null} defaultValue=${initial} placeholder=${placeholder} spellcheck=${false} />`}<//>`;

/** It is text, so that a time can be pasted from a log. @param {FieldProps & {initial?: string}} props */
export const Time = ({ label, ...field }) =>
  html`<${Text} ...${field} label=${label} placeholder="2026-03-01 12:00:05, or 10m" hint="In ${zone()}, unless it names a zone." />`;

/** @param {{options: Record<string, string> | string[], initial?: string}} props */
export const Options = ({ options, initial }) =>
  (Array.isArray(options) ? options.map((value) => [value, value]) : Object.entries(options)).map(
    ([value, label]) =>
      html`<option key=${value} value=${value} defaultSelected=${value === initial}>${label}</option>`,
  );

/** @param {FieldProps & {options: Record<string, string> | string[], initial?: string, onChange?: (value: string) => void}} props */
export const Select = ({ options, initial, onChange, ...field }) =>
  html`<${Field} ...${field}>${(/** @type {object} */ attributes) =>
    html`<select ...${attributes} onChange=${(/** @type {any} */ event) => onChange?.(event.target.value)}>
      <${Options} options=${options} initial=${initial} />
    </select>`}<//>`;

/** A number with a choice of units. `initial` is in the API's unit, which `kind` names.
 * @param {FieldProps & {kind: string, initial?: number, unit?: string, placeholder?: string}} props */
export function Quantity({ kind, initial, unit, placeholder, ...field }) {
  const usual = UNITS[kind].find(([name]) => name === unit) ?? UNITS[kind][0];
  const [, size] = initial === undefined ? usual : unitFor(kind, initial);
  const units = Object.fromEntries(UNITS[kind].map(([name, size]) => [size, name]));
  return html`<${Field} ...${field} kind=${kind}>${(/** @type {object} */ attributes) =>
    html`<div class="joined">
      <input ...${attributes} placeholder=${placeholder}
        defaultValue=${initial === undefined ? "" : initial / size} />
      <select name="${field.name}:unit" aria-label="Unit of ${field.label.toLowerCase()}">
        <${Options} options=${units} initial=${String(size)} />
      </select>
    </div>
    <input type="hidden" name="${field.name}:kind" value=${kind} />`}<//>`;
}

/** @param {FieldProps & {options: Record<string, string>, initial?: string[], single?: boolean, onChange?: (value: string) => void}} props */
export const Choices = ({ options, initial = [], single, onChange, ...field }) =>
  html`<${Field} ...${field} group>${(/** @type {object} */ attributes) =>
    Object.entries(options).map(
      ([value, label]) =>
        html`<label class="choice">
          <input ...${attributes} type=${single ? "radio" : "checkbox"} value=${value}
            defaultChecked=${initial.includes(value)} onChange=${() => onChange?.(value)} />
          ${label}
        </label>`,
    )}<//>`;

/** @param {FieldProps & {initial?: boolean}} props */
export const Check = ({ label, initial, ...field }) =>
  html`<${Choices} ...${field} label="" options=${{ on: label }} initial=${initial ? ["on"] : []} />`;

/** Options that are their own labels. @param {string[]} names */
export const named = (names) => Object.fromEntries(names.map((name) => [name, name]));
