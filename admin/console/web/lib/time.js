// Times as people read and type them: in the viewer's zone, which is always named.
import { parseQuantity } from "./quantity.js";

const WRITTEN = /^(\d{4}-\d\d-\d\d)(?:[T ]+(\d\d:\d\d)(:\d\d(?:\.\d{1,3})?)?)? *(.*)$/i;
const ZONE = /^(?:Z|UTC|(?:UTC)?([+-])(\d\d?)(?::?([0-5]\d))?)$/i;

/** As UTC, UTC+2 or UTC-3:30. @param {string | number} [when] */
export function zone(when = Date.now()) {
  const minutes = -new Date(when).getTimezoneOffset();
  const [hours, rest] = [Math.floor(Math.abs(minutes) / 60), Math.abs(minutes) % 60];
  return minutes ? `UTC${minutes < 0 ? "-" : "+"}${hours}${rest ? `:${rest}` : ""}` : "UTC";
}

/** To the millisecond and without the zone, in the order that sorts. @param {string | number} [when] */
export function localTime(when) {
  const date = new Date(when ?? NaN);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 6e4);
  return isNaN(shifted.getTime()) ? "" : shifted.toISOString().replace("T", " ").slice(0, -1);
}

/** To the second. What a client has given and is no date stays as it is. @param {string | number} [when] */
export const time = (when) =>
  localTime(when) ? `${localTime(when).slice(0, -4)} ${zone(when)}` : String(when ?? "");

/** To the millisecond. @param {string | number} [when] */
export const exactTime = (when) =>
  localTime(when) ? `${localTime(when)} ${zone(when)}` : time(when);

/** Reads a date with any part of its time and zone, milliseconds since 1970, or a span such as 10m
 * for that long ago. It gives milliseconds, or throws. @param {string} text */
export function parseTime(text) {
  if (/^\d{12,14}$/.test(text)) return Number(text);
  const [, span] = /^([\d.]+ *[a-z]+?)(?: ago)?$/i.exec(text) ?? [];
  if (span) return Math.max(Date.now() - parseQuantity("milliseconds", span), 0);

  const [, date, minute = "00:00", second = ":00", named] = WRITTEN.exec(text) ?? [];
  const written = `${date}T${minute}${second}`;
  const asUtc = Date.parse(`${written}Z`);
  const [isZone, sign, hours = 0, minutes = 0] = ZONE.exec(named) ?? [];
  /* A browser may take the 31st of February for a day in March. */
  if (isNaN(asUtc) || !new Date(asUtc).toISOString().startsWith(date) || (named && !isZone)) {
    throw new Error("Expected a time such as 2026-03-01 12:00:05, or 10m for that long ago");
  }
  const offsetMs = (sign === "-" ? -6e4 : 6e4) * (60 * Number(hours) + Number(minutes));
  return Math.max(named ? asUtc - offsetMs : Date.parse(written), 0);
}
