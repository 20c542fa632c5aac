// Figures as people read them.

/** @typedef {[name: string, size: number]} Unit */

/** @type {Unit[]} */
export const BYTE_UNITS = [
  ["B", 1],
  ["KiB", 2 ** 10],
  ["MiB", 2 ** 20],
  ["GiB", 2 ** 30],
  ["TiB", 2 ** 40],
];

/** @type {Unit[]} in milliseconds */
export const TIME_UNITS = [
  ["milliseconds", 1],
  ["seconds", 1e3],
  ["minutes", 6e4],
  ["hours", 36e5],
  ["days", 864e5],
];

const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number = 0) => whole.format(number);
export const rate = (number = 0) => compact.format(number);

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function bytes(number = 0) {
  const [name, size] = BYTE_UNITS.findLast(([, size]) => size <= number) ?? BYTE_UNITS[0];
  return `${number < 1024 ? Math.round(number) : brief.format(number / size)} ${name}`;
}

export const throughput = (number = 0) => `${bytes(number)}/s`;

/** To about three digits. @param {number} ms */
export function duration(ms) {
  const [name, size] = TIME_UNITS.findLast(([, size]) => size <= ms) ?? TIME_UNITS[1];
  return plural(Number((ms / size).toPrecision(3)), name.slice(0, -1));
}

/** Exactly, as in 2 days 3 hours. @param {number} ms */
export function exactDuration(ms) {
  const parts = TIME_UNITS.map(([name, size], place) => {
    const rest = ms % (TIME_UNITS[place + 1]?.[1] ?? Infinity);
    return rest >= size ? plural(Math.floor(rest / size), name.slice(0, -1)) : "";
  });
  return parts.filter(Boolean).reverse().join(" ");
}
