// Tables of any length: sorted, searched and paged here, with that state in the address.
import { html, useMemo } from "../vendor/libraries.js";
import { count } from "../lib/format.js";
import { setQuery, useQuery } from "../lib/route.js";
import { Empty } from "./page.js";

/** @typedef {import("./page.js").Children} Children */

/**
 * @typedef {object} Column
 * @property {string} label
 * @property {string} [key] the field that it shows and sorts by
 * @property {(value: any) => string} [figure] makes it a column of numbers
 * @property {(row: any) => Children} [cell]
 */

const PAGE_ROWS = 100;

export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Whether the text has every word of the search. @param {string} text @param {string} search */
export function matches(text, search) {
  const lower = text.toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => lower.includes(word));
}

/** `resets` names the parameter that a new search makes void. @param {{label: string, resets?: string}} props */
export function Search({ label, resets = "page" }) {
  /** @param {Event & {currentTarget: HTMLInputElement}} event */
  const onInput = (event) => setQuery({ q: event.currentTarget.value, [resets]: "" });
  return html`<div class="search">
    <input type="search" aria-label=${label} placeholder=${label} value=${useQuery("q")} onInput=${onInput} />
    <kbd aria-hidden="true">/</kbd>
  </div>`;
}

/** A narrow screen shows each label with its cell. @param {Column} column @param {any} row */
function cellOf({ key = "", figure, cell, label }, row) {
  const kind = figure ? (row[key] ? "figure" : "figure zero") : label ? null : "actions";
  return html`<td class=${kind} data-label=${label}>${figure ? figure(row[key]) : cell ? cell(row) : row[key]}</td>`;
}

/** @param {{column: Column, sort: string, onSort: (sort: string) => void}} props */
function Header({ column: { key, label, figure }, sort, onSort }) {
  const order = sort === key ? "ascending" : sort === `-${key}` ? "descending" : null;
  const next = order === "descending" || (!order && !figure) ? `${key}` : `-${key}`;
  return html`<th scope="col" class=${figure ? "figure" : null} aria-sort=${order} aria-label=${label ? null : "Actions"}>
    ${key ? html`<button onClick=${() => onSort(next)}>${label}</button>` : label}
  </th>`;
}

/** @param {{page: number, total: number, onPage: (page: number) => void}} props */
function Pager({ page, total, onPage }) {
  const last = Math.min(page * PAGE_ROWS, total);
  return html`<div class="pager">
    <span class="muted">${count((page - 1) * PAGE_ROWS + 1)}–${count(last)} of ${count(total)}</span>
    <button disabled=${page === 1} onClick=${() => onPage(page - 1)}>Previous</button>
    <button disabled=${last === total} onClick=${() => onPage(page + 1)}>Next</button>
  </div>`;
}

/**
 * A column without a label holds a row's buttons. `id` tells apart the tables of one page. Rows
 * that are `first` lead until the viewer chooses an order.
 * @param {{columns: Column[], rows: any[], empty: Children, id?: string, keyOf?: (row: any) => string}} props
 */
export function Table({
  columns,
  rows,
  empty,
  id = "",
  keyOf = (row) => row[columns[0].key ?? ""],
}) {
  const [sortKey, pageKey] = ["sort", "page"].map((key) => (id ? `${id}.${key}` : key));
  const chosen = useQuery(sortKey);
  const sort = chosen || (columns[0].key ?? "");
  const wanted = Math.floor(Number(useQuery(pageKey))) || 1;
  const sorted = useMemo(() => {
    const key = sort.replace(/^-/, "");
    const sign = key === sort ? 1 : -1;
    const numeric = columns.find((column) => column.key === key)?.figure;
    return rows.toSorted(
      (a, b) =>
        (chosen ? 0 : Number(b.first ?? false) - Number(a.first ?? false)) ||
        sign * (numeric ? (a[key] ?? 0) - (b[key] ?? 0) : byName(a[key] ?? "", b[key] ?? "")),
    );
  }, [rows, chosen]);
  if (rows.length === 0) return html`<${Empty}>${empty}<//>`;

  const page = Math.max(1, Math.min(wanted, Math.ceil(rows.length / PAGE_ROWS)));
  /** @param {string} order */
  const onSort = (order) => setQuery({ [sortKey]: order, [pageKey]: "" });
  return html`<div class="table">
      <table>
        <thead>
          <tr>${columns.map((column) => html`<${Header} column=${column} sort=${sort} onSort=${onSort} />`)}</tr>
        </thead>
        <tbody>
          ${sorted
            .slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS)
            .map(
              (row) =>
                html`<tr key=${keyOf(row)}>${columns.map((column) => cellOf(column, row))}</tr>`,
            )}
        </tbody>
      </table>
    </div>
    ${
      rows.length > PAGE_ROWS &&
      html`<${Pager} page=${page} total=${rows.length} onPage=${(/** @type {number} */ to) => setQuery({ [pageKey]: to })} />`
    }`;
}

/** A row's button. `of` completes its name for a screen reader. The second half of a double click does
 * nothing, since another row may have slid under the pointer.
 * @param {{label: string, of: string, danger?: boolean, onClick: () => unknown}} props */
export const RowButton = ({ label, of, danger, onClick }) =>
  html`<button class=${danger ? "quiet danger" : "quiet"} aria-label="${label} ${of}"
    onClick=${(/** @type {MouseEvent} */ event) => event.detail > 1 || onClick()}>${label}</button>`;
