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

/** Buttons of which one is pressed. @param {{label: string, options: Record<string, Children>, value: string, onChange: (value: string) => void}} props */
export const Switch = ({ label, options, value, onChange }) =>
  html`<div class="switch" role="group" aria-label=${label}>
    ${Object.entries(options).map(
      ([name, text]) =>
        html`<button aria-pressed=${name === value} onClick=${() => onChange(name)}>${text}</button>`,
    )}
  </div>`;

/** @param {{children?: Children}} props */
export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;

/** @param {{error?: Error}} props */
export const Problem = ({ error }) =>
  error && html`<p class="problem" role="alert">${error.message}</p>`;

/**
 * Shows what has been loaded, under any error. Once its subject is gone, the error alone. The
 * frame tells of a broker that does not answer.
 * @template T
 * @param {{from: import("../lib/load.js").Loaded<T>, children: (data: T) => Children}} props
 */
export const Await = ({ from: { data, error }, children }) =>
  html`<${Problem} error=${error?.status === 0 ? undefined : error} />
    ${
      data !== undefined && error?.status !== 404
        ? children(data)
        : !error?.status && html`<p class="empty loading">Loading…</p>`
    }`;

/** @typedef {[label: Children, value: Children]} Fact */

/** Those without a value are left out. @param {{facts: Fact[]}} props */
export const Facts = ({ facts }) =>
  html`<dl class="facts">
    ${facts.map(([label, value]) => (value || value === 0 ? html`<dt>${label}</dt><dd>${value}</dd>` : null))}
  </dl>`;

/** A user's text, with its white space, and to be seen even if it is empty. @param {{text: string}} props */
export const Verbatim = ({ text }) =>
  text ? html`<bdi class="verbatim">${text}</bdi>` : html`<i class="muted">empty</i>`;

/** @param {Record<string, string>} [properties] @returns {Fact[]} */
export const propertyFacts = (properties) =>
  Object.entries(properties ?? {}).map(([name, value]) => [
    html`<${Verbatim} text=${name} />`,
    html`<${Verbatim} text=${value} />`,
  ]);
