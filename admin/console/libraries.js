// What the console takes from npm. `./dev format` bundles it into web/vendor/libraries.js.
import htm from "htm";
import { h } from "preact";

export { createContext, render } from "preact";
export {
  useContext,
  useEffect,
  useErrorBoundary,
  useId,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "preact/hooks";
export { default as uPlot } from "uplot";

/** Markup as a template literal. Every value in it becomes text or a property, and never HTML. */
export const html = htm.bind(h);
