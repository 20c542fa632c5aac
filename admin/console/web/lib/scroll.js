// Back and Forward return to where the page was scrolled. The browser would try that before the
// page has loaded what gives it its height.

const PATIENCE_MS = 5000;

/** @type {Map<number, number>} by the number that each step of the history is given */
const positions = new Map();
let restoring = new AbortController();

function currentStep() {
  if (history.state === null) history.replaceState(performance.timeOrigin + performance.now(), "");
  return Number(history.state);
}

/** Keeps to the position while the page grows, until the viewer does something. @param {number} top */
function restore(top) {
  restoring.abort();
  const own = (restoring = new AbortController());
  const observer = new ResizeObserver(() => scrollTo(0, top));
  observer.observe(document.body);
  own.signal.onabort = () => observer.disconnect();
  setTimeout(() => own.abort(), top > 0 ? PATIENCE_MS : 0);
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(type, () => own.abort(), { signal: own.signal, passive: true });
  }
  scrollTo(0, top);
}

export function keepScrollPositions() {
  let step = currentStep();
  history.scrollRestoration = "manual";
  function onStep() {
    positions.set(step, scrollY);
    step = currentStep();
    restore(positions.get(step) ?? 0);
  }
  /* It must run while the old page still has its height. */
  addEventListener("popstate", onStep);
}
