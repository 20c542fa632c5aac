// Shortcuts. Everything else is a link, a button or a field, which the browser reaches by itself.

/** @type {[keys: string, effect: string][]} */
export const SHORTCUTS = [
  ["/", "Search this page. Enter then opens the first result"],
  ["j, k", "The next and the previous row"],
  ["1 to 5", "The tabs"],
  ["u", "Up, to the namespace or the list"],
  ["Ctrl+Enter", "Submit a form"],
  ["Esc", "Close a dialog"],
  ["?", "These shortcuts"],
];

/** @param {string} selector @returns {HTMLElement[]} */
const all = (selector) => [
  .../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector)),
];

/** @returns {HTMLElement[]} the first control of each row */
const rows = () =>
  all("main tbody tr, main .rows > li").flatMap(
    (row) => /** @type {HTMLElement | null} */ (row.querySelector("a, button")) ?? [],
  );

/** @param {number} step */
function moveFocus(step) {
  const controls = rows();
  const row = document.activeElement?.closest("tr, li");
  const place = controls.findIndex((control) => row?.contains(control));
  controls[place < 0 ? 0 : place + step]?.focus();
}

/** @param {KeyboardEvent} event @param {() => void} showHelp @returns {(() => unknown) | undefined} */
function actionFor({ key, target }, showHelp) {
  const field = target instanceof Element ? target.closest("input, textarea, select") : null;
  if (field?.matches("[type=search]")) {
    return {
      ArrowDown: () => moveFocus(1),
      Enter: () => rows()[0]?.matches("a, [aria-expanded]") && rows()[0].click(),
    }[key];
  }
  if (field) return undefined;
  if (/^[1-9]$/.test(key)) return () => all(".tabs a")[Number(key) - 1]?.click();
  const inRow = target instanceof Element && target.matches(":is(tbody, .rows) :is(a, button)");
  return {
    "/": () => all("main [type=search]")[0]?.focus(),
    j: () => moveFocus(1),
    k: () => moveFocus(-1),
    u: () => all(".trail a").at(-1)?.click(),
    "?": showHelp,
    ...(inRow && { ArrowDown: () => moveFocus(1), ArrowUp: () => moveFocus(-1) }),
  }[key];
}

/** @param {() => void} showHelp */
export function listenForShortcuts(showHelp) {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || all("dialog[open]").length > 0) return;
    const action = actionFor(event, showHelp);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
