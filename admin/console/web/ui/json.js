import { html } from "../vendor/libraries.js";

const TOKEN = /"(?:[^"\\]|\\.)*"(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s"{}[\],]+/g;

/** Beyond these, colour and indentation cost more than they give. */
const MOST_COLOURED = 20_000;
const DEEPEST = 32;

/** @param {string} token */
const kindOf = (token) =>
  token.endsWith(":")
    ? "key"
    : token.startsWith('"')
      ? "string"
      : /^[{[]/.test(token)
        ? ""
        : "literal";

/** Lays out the text of JSON without parsing it, which would round long numbers. @param {{text: string}} props */
export function Json({ text }) {
  const parts = [];
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.max(0, Math.min(depth, DEEPEST)));
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === "{" || token === "[") {
      depth++;
      parts.push(token + newLine());
    } else if (token === "}" || token === "]") {
      depth--;
      parts.push(newLine() + token);
    } else if (token === ",") {
      parts.push(token + newLine());
    } else {
      const spaced = token.endsWith(":") ? `${token} ` : token;
      parts.push(
        text.length > MOST_COLOURED ? spaced : html`<span class=${kindOf(token)}>${spaced}</span>`,
      );
    }
  }
  return html`<pre class="code" tabindex="0">${text.length > MOST_COLOURED ? parts.join("") : parts}</pre>`;
}
