// The furniture of a page.
import { html, useEffect } from "../vendor/libraries.js";

/** @typedef {import("preact").ComponentChildren} Children */

/** @param {{title: string, trail?: [label: string, link: string][], badges?: Children, note?: string, children?: Children}} props */
export function Heading({ title, trail = [], badges, note, children }) {
  useEffect(() => void (document.title = `${title} · Geminga`), [title]);
  return html`<header class="heading">
    <div>
      ${
        trail.length > 0 &&
        html`<nav class="trail" aria-label="Path">
        ${trail.map(([label, link]) => html`<a href=${link}>${label}</a>`)}
      </nav>`
      }
      <div class="title"><h1>${title}</h1>${badges}</div>
      ${note && html`<p class="muted">${note}</p>`}
    </div>
    <div class="buttons">${children}</div>
  </header>`;
}

/** The first tab's name is "". @param {{base: string, tabs: Record<string, string>, current: string}} props */
export const Tabs = ({ base, tabs, current }) =>
  html`<nav class="tabs" aria-label="Tabs">
    ${Object.entries(tabs).map(
      ([name, label]) =>
        html`<a href=${name ? `${base}/${name}` : base} aria-current=${name === current ? "page" : null}>${label}</a>`,
    )}
  </nav>`;

/** @param {{title: string, actions?: Children, children?: Children}} props */
export const Section = ({ title, actions, children }) =>
  html`<section aria-label=${title}>
    <header class="section"><h2>${title}</h2><div class="buttons">${actions}</div></header>
    ${children}
  </section>`;

/** @param {{tone?: string, children?: Children}} props */
export const Badge = ({ tone = "", children }) =>
  html`<span class="badge ${tone}">${children}</span>`;

/** @param {{children?: Children}} props */
export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;

/** @param {{error?: Error}} props */
export const Problem = ({ error }) =>
  error && html`<p class="problem" role="alert">${error.message}</p>`;

/**
 * Shows what has been loaded, under any error. Once its subject is gone, the error alone.
 * @template T
 * @param {{from: import("../lib/load.js").Loaded<T>, children: (data: T) => Children}} props
 */
export const Await = ({ from: { data, error }, children }) =>
  html`<${Problem} error=${error} />
    ${
      data !== undefined && error?.status !== 404
        ? children(data)
        : !error && html`<p class="empty loading">Loading…</p>`
    }`;

/** Those without a value are left out. @param {{facts: [label: string, value: Children][]}} props */
export const Facts = ({ facts }) =>
  html`<dl class="facts">
    ${facts.map(([label, value]) => value != null && value !== "" && html`<dt>${label}</dt><dd>${value}</dd>`)}
  </dl>`;
