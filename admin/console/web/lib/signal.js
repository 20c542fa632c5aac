// State that lives outside the page's tree.
import { useLayoutEffect, useState } from "../vendor/libraries.js";

/** @template T */
export class Signal {
  /** @type {Set<() => void>} */
  #listeners = new Set();

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {T} value */
  set(value) {
    this.value = value;
    this.#listeners.forEach((listener) => listener());
  }

  /** A hook: gives the value, and renders the component again when that changes. */
  use() {
    const [, setVersion] = useState(0);
    useLayoutEffect(() => {
      const listener = () => setVersion((version) => version + 1);
      this.#listeners.add(listener);
      return () => void this.#listeners.delete(listener);
    }, [this]);
    return this.value;
  }
}
