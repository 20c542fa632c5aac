// Times and sizes, which the API counts in one unit and people in any.
import { BYTE_UNITS, TIME_UNITS, count, plural } from "./format.js";

/** @typedef {import("./format.js").Unit} Unit */

/** @param {Unit[]} units @param {number} place @returns {Unit[]} */
const countedIn = (units, place) =>
  units.slice(place).map(([name, size]) => [name, size / units[place][1]]);

/** @type {Record<string, Unit[]>} The units on offer, by the one that the API counts in. */
export const UNITS = {
  milliseconds: countedIn(TIME_UNITS, 0),
  seconds: countedIn(TIME_UNITS, 1),
  minutes: countedIn(TIME_UNITS, 2),
  bytes: countedIn(BYTE_UNITS, 0),
  megabytes: countedIn(BYTE_UNITS, 2),
};

/** The largest unit in which the value is whole. @param {string} kind @param {number} value */
export const unitFor = (kind, value) =>
  UNITS[kind].findLast(([, size]) => value > 0 && value % size === 0) ?? UNITS[kind][0];

/** Exactly. @param {string} kind @param {number} value */
export function quantityText(kind, value) {
  const [name, size] = unitFor(kind, value);
  return name.endsWith("s")
    ? plural(value / size, name.slice(0, -1))
    : `${count(value / size)} ${name}`;
}
