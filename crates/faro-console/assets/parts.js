// Small pieces that several pages share.

import { el } from "./dom.js";
import { count, duration, nameOf, percent, printable, share, size } from "./format.js";

const COLOURS = 7;

/** @type {Map<string, number>} */
const colours = new Map();

/** Gives the largest applications a colour each, which they keep while they are among them. @param {Page} page */
export function dealColours(page) {
  const largest = page.applications.slice(0, COLOURS).map((app) => app.id);
  for (const id of colours.keys()) if (!largest.includes(id)) colours.delete(id);
  const free = [...Array(COLOURS).keys()].filter((colour) => ![...colours.values()].includes(colour));
  for (const id of largest) if (!colours.has(id)) colours.set(id, free.shift() ?? 0);
}

/** @param {string} id An application's. */
export const colourOf = (id) => (colours.has(id) ? `var(--c${colours.get(id)})` : "var(--other)");

/** @param {Record<string, string>} place */
export const href = (place) => `#${new URLSearchParams(place)}`;

/** @param {string} address */
export const workerLink = (address) => el("a.name", { href: href({ worker: address }), "data-tip": address }, address);

/** @param {Application} app */
export const appLink = (app) => el("a.name", { href: href({ app: app.id }), "data-tip": nameOf(app) }, nameOf(app));

/** @param {string} colour */
export const swatch = (colour) => el("i.swatch", { style: `background: ${colour}` });

/** @param {Content} first @param {...(string | false)} rest Users' text, for a fainter line below. */
export function twoLines(first, ...rest) {
  const second = printable(rest.filter(Boolean).join(" · "));
  return [el("div.line", {}, first), second && el("div.name.faint.small", { "data-tip": second }, second)];
}

/** @param {string} title @param {Content} aside @param {...Content} body */
export function card(title, aside, ...body) {
  return el("section.card", { "aria-label": title }, el("header", {}, el("h2", {}, title), aside), body);
}

/** @param {string} title @param {...Content} advice */
export const empty = (title, ...advice) => el("div.empty", {}, el("strong", {}, title), el("p", {}, advice));

/** @param {string} text */
export const code = (text) => el("code", {}, text);

/** @param {"bad" | "warn" | "note"} tone @param {string} title @param {...Content} detail */
export function notice(tone, title, ...detail) {
  return el(`div.notice.${tone}`, {}, el("strong", {}, title), " ", detail);
}

/** @param {[string, string, Content?][]} figures Each a label, a value and a remark. */
export function strip(figures) {
  return el(
    "dl.card.strip",
    {},
    figures.map(([label, value, remark]) =>
      el("div", {}, el("dt", {}, label), el("dd.figure", {}, value), el("dd.faint.small", {}, remark)),
    ),
  );
}

/** @param {{fraction: number, colour: string, tip?: string}[]} segments */
export function bar(segments) {
  return el(
    "div.bar",
    {},
    segments.map(({ fraction, colour, tip }) =>
      el("i", { style: `width: ${(fraction * 100).toFixed(2)}%; background: ${colour}`, "data-tip": tip }),
    ),
  );
}

/** A size above a bar that compares it with `most`. @param {number} bytes @param {number} most @param {string} colour */
export const sized = (bytes, most, colour) => [size(bytes), bar([{ fraction: share(bytes, most), colour }])];

/** @param {number} used @param {number} limit @param {boolean} alarms Whether being nearly full is trouble. */
export function gauge(used, limit, alarms) {
  const fraction = share(used, limit);
  const colour = alarms && fraction > 0.85 ? "var(--bad)" : "var(--other)";
  const text = el(
    "div.spread",
    { "data-tip": `of ${size(limit)}` },
    size(used),
    el("span.faint", {}, percent(fraction)),
  );
  return [text, bar([{ fraction, colour }])];
}

/** @type {Record<string, "good" | "warn" | "bad" | "note">} */
const TONES = { ready: "good", writable: "good", draining: "note", degraded: "warn", full: "warn" };

/** @param {string} state A worker's or a disk's. */
export const toneOf = (state) => TONES[state] ?? "bad";

/** @param {string} state */
export const badge = (state) => el(`span.badge.${toneOf(state)}`, {}, state);

/** What is wrong with a worker, or "". @param {ClusterWorker} worker */
export function trouble(worker) {
  if (worker.state === "unreachable") return printable(worker.error);
  const troubles = [
    worker.drain_left_ms !== null && `exits within ${duration(worker.drain_left_ms)}`,
    ...worker.disks.map((disk) => disk.state !== "writable" && `${printable(disk.name)}: ${disk.state}`),
    worker.damaged_segments > 0 && count(worker.damaged_segments, "damaged segment"),
    worker.waiting_pushes > 0 && `pushes waiting: ${worker.waiting_pushes}`,
  ];
  return troubles.filter(Boolean).join(", ");
}
