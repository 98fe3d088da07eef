// Numbers and users' text, as people read them.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length - 1);
  const value = bytes / 1024 ** power;
  return `${Number(value.toFixed(value < 100 && power > 0 ? 1 : 0))} ${UNITS[power]}`;
}

/** @param {number | undefined} bytes A second. */
export const rate = (bytes) => (bytes === undefined ? "–" : `${size(bytes)}/s`);

/** @param {number} value */
export const number = (value) => value.toLocaleString("en-US");

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} part @param {number} whole */
export const share = (part, whole) => (whole > 0 ? Math.min(part / whole, 1) : 0);

/** @param {number} fraction */
export const percent = (fraction) => (fraction > 0 && fraction < 0.005 ? "<1%" : `${Math.round(fraction * 100)}%`);

/** @param {number} factor */
export const times = (factor) => `${factor < 10 ? factor.toFixed(1) : number(Math.round(factor))}×`;

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** Shows as escapes the characters that would break a line or reorder the text around. @param {string} text */
export function printable(text) {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
}

/** @param {Application} app */
export const nameOf = (app) => printable(app.name || app.engine_id || app.id);

/** The least power of two that is at least `bytes`, so that an axis and its half are round. @param {number} bytes */
export const ceiling = (bytes) => 2 ** Math.ceil(Math.log2(Math.max(bytes, 1024)));
