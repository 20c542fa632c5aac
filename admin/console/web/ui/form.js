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
import { UNITS, parseQuantity, unitFor } from "../lib/quantity.js";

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

/** What has been typed into a form. Each reader throws a FieldError for what it cannot take. */
export class Values {
  /** @param {HTMLFormElement} form */
  constructor(form) {
    const blank = /** @type {HTMLFormElement} */ (form.cloneNode(true));
    blank.reset();
    this.data = new FormData(form);
    /** Every field holds what it began with. */
    this.untouched = JSON.stringify([...this.data]) === JSON.stringify([...new FormData(blank)]);
  }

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
    if (kind && /[a-z]/i.test(text)) {
      try {
        return parseQuantity(kind, text);
      } catch (error) {
        throw new FieldError(name, /** @type {Error} */ (error).message);
      }
    }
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

  /** @param {string} name */
  positive(name) {
    const number = this.number(name);
    if (number !== undefined && number <= 0) throw new FieldError(name, "This must be more than 0");
    return number;
  }
}

/**
 * The field that a server's error is about: of those on show, the one that it mentions first, or
 * else the first.
 * @param {HTMLFormElement} form @param {Error & {field?: string, status?: number}} error
 */
function blame(form, error) {
  if (error.field) return error.field;
  if (!error.status || error.status === 401 || error.status >= 500) return undefined;
  const fields = [
    .../** @type {NodeListOf<HTMLElement>} */ (form.querySelectorAll("[data-field]")),
  ].filter((field) => !field.closest("[hidden]"));
  const mentions = fields
    .map(({ dataset }) => ({
      name: dataset.field,
      at: error.message.search(new RegExp(dataset.about ?? `\\b${dataset.field}\\b`, "i")),
    }))
    .filter(({ at }) => at >= 0)
    .sort((a, b) => a.at - b.at);
  return mentions[0]?.name ?? fields[0]?.dataset.field;
}

/** @param {{submit: (values: Values) => Promise<unknown>, label: string, danger?: boolean, cancel?: () => void, children?: Children}} props */
export function Form({ submit, label, danger, cancel, children }) {
  const [fault, setFault] = useState(/** @type {Fault | null} */ (null));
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
      const error = /** @type {Error} */ (caught);
      setFault({ field: blame(element, error), message: error.message });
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
      ${cancel && html`<button type="button" disabled=${busy} onClick=${cancel}>Cancel</button>`}
      <button class=${danger ? "primary danger" : "primary"} aria-busy=${busy}>${label}</button>
    </div>
  </form>`;
}

/** @typedef {{name: string, label: string, hint?: string, about?: string}} FieldProps `about` is a pattern for the server's errors that concern it. */

/** @param {FieldProps & {group?: boolean, children: (attributes: object) => Children}} props */
function Field({ name, label, hint, about, group, children }) {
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
  return html`<${group ? "fieldset" : "div"} ref=${box} class="field" data-field=${name} data-about=${about}>
    ${label && (group ? html`<legend>${label}</legend>` : html`<label for=${id}>${label}</label>`)}
    ${children(group ? attributes : { ...attributes, id })}
    <div id="${id}-notes">
      ${error && html`<p class="field-error" role="alert">${error}</p>`}
      ${hint && html`<p class="hint">${hint}</p>`}
    </div>
  <//>`;
}

/** @param {FieldProps & {initial?: string | number, placeholder?: string, type?: string, rows?: number}} props */
export const Text = ({ initial = "", placeholder, type = "text", rows, ...field }) =>
  html`<${Field} ...${field}>${(/** @type {object} */ attributes) =>
    rows
      ? html`<textarea ...${attributes} rows=${rows} defaultValue=${initial} placeholder=${placeholder} spellcheck=${false} />`
      : html`<input ...${attributes} type=${type} defaultValue=${initial} placeholder=${placeholder} spellcheck=${false} />`}<//>`;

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
  return html`<${Field} ...${field}>${(/** @type {object} */ attributes) =>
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
