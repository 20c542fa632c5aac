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

/** @typedef {{example: string, suffixes: [RegExp, number][]}} Spellings those of base/quantity.c */

/** @type {Spellings} in milliseconds */
const TIMES = {
  example: "a time such as 90s, 10m, 1.5h or 7d",
  suffixes: [
    [/^(ms|milliseconds?)$/i, 1],
    [/^(s|sec|seconds?)$/i, 1e3],
    [/^(m|min|minutes?)$/i, 6e4],
    [/^(h|hours?)$/i, 36e5],
    [/^(d|days?)$/i, 864e5],
    [/^(w|weeks?)$/i, 7 * 864e5],
    [/^(y|years?)$/i, 365 * 864e5],
  ],
};

/** @type {Spellings} in bytes */
const SIZES = {
  example: "a size such as 4096, 64K or 10G",
  suffixes: [
    [/^B$/i, 1],
    [/^Ki?B?$/i, 2 ** 10],
    [/^Mi?B?$/i, 2 ** 20],
    [/^Gi?B?$/i, 2 ** 30],
    [/^Ti?B?$/i, 2 ** 40],
  ],
};

/** @type {Record<string, [Spellings, number, string]>} with the worth of one, and its text */
const KINDS = {
  milliseconds: [TIMES, 1, "1ms"],
  seconds: [TIMES, 1e3, "1s"],
  minutes: [TIMES, 6e4, "1m"],
  bytes: [SIZES, 1, "1B"],
  megabytes: [SIZES, 2 ** 20, "1M"],
};

/** Reads a number with its unit, such as 10GB or 1.5h, as a whole count of `kind`, or throws.
 * @param {string} kind @param {string} text */
export function parseQuantity(kind, text) {
  if (text.toLowerCase() === "unlimited") return -1;
  const [spellings, one, oneText] = KINDS[kind];
  const [, whole, fraction, suffix = ""] = /^([-+]?\d+)\.?(\d*) *([a-z]+)$/i.exec(text) ?? [];
  if (spellings === TIMES && suffix === "M") {
    throw new Error(`${text} could mean minutes or months. Write m for minutes, or d for days`);
  }
  const worth = spellings.suffixes.find(([names]) => names.test(suffix))?.[1];
  if (!worth) throw new Error(`Expected ${spellings.example}, not '${text}'`);
  const amount = BigInt(whole + fraction) * BigInt(worth);
  const divisor = 10n ** BigInt(fraction.length) * BigInt(one);
  if (amount % divisor !== 0n) {
    throw new Error(`${text} is not a multiple of ${oneText}, which this is counted in`);
  }
  const number = Number(amount / divisor);
  if (!Number.isSafeInteger(number)) throw new Error(`${text} is too large`);
  return number;
}
