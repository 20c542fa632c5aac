// The text of JSON, laid out without being parsed, which would round long numbers.
import { html } from "../vendor/libraries.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s"{}[\],]+/g;

/** Beyond these, colour and indentation cost more than they give. */
const MOST_COLOURED = 20_000;
const DEEPEST = 32;

/** @param {string} piece */
const kindOf = (piece) =>
  piece.endsWith(": ") ? "key" : piece[0] === '"' ? "string" : /^[-\w]/.test(piece) && "literal";

/** Its tokens, with the white space that goes around them. @param {string} text */
function piecesOf(text) {
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.max(0, Math.min(depth, DEEPEST)));
  return Array.from(text.matchAll(TOKEN), ([token]) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") return (depth--, newLine() + token);
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    return token.endsWith(":") ? `${token} ` : token;
  });
}

/** @param {string} text */
export const layOut = (text) => piecesOf(text).join("");

/** @param {{children?: import("./page.js").Children}} props */
export const Code = ({ children }) => html`<pre class="code" tabindex="0">${children}</pre>`;

/** @param {{text: string}} props */
export const Json = ({ text }) =>
  html`<${Code}>${
    text.length > MOST_COLOURED
      ? layOut(text)
      : piecesOf(text).map((piece) =>
          kindOf(piece) ? html`<span class=${kindOf(piece)}>${piece}</span>` : piece,
        )
  }<//>`;
