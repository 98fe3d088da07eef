// Plots of a page's history. Where nobody was looking there are no samples, and the line has a gap.

import { el } from "./dom.js";
import { ceiling, duration, rate, size } from "./format.js";
import { card, swatch } from "./parts.js";

/** @typedef {{name: string, colour: string, value: (sample: Sample) => number | undefined}} Series */

/** The shapes are drawn on a square of this side, and stretched. */
export const SIDE = 1000;

/**
 * Axes around `shapes`.
 * @param {string} label @param {string[]} levels From the top. @param {string[]} marks From the left.
 * @param {Content} shapes @param {Content} [notes] Laid over the shapes.
 */
export function frame(label, levels, marks, shapes, notes) {
  const spans = (/** @type {string[]} */ texts) => texts.map((text) => el("span", {}, text));
  const canvas = { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", role: "img", "aria-label": label };
  const grid = el("path.grid", { d: `M0 0H${SIDE}M0 ${SIDE / 2}H${SIDE}M0 ${SIDE}H${SIDE}` });
  return el(
    "div.plot",
    {},
    el("div.levels", {}, spans(levels)),
    el("div.canvas", {}, el("svg", canvas, grid, shapes), notes),
    el("div.marks", {}, spans(marks)),
  );
}

/**
 * @param {Page} page @param {string} title @param {Series[]} series
 * @param {(bytes: number | undefined) => string} format
 */
function plot({ history, period_ms }, title, series, format) {
  const now = history.at(-1)?.at ?? 0;
  const age = now - (history[0]?.at ?? 0);
  const span = [30e3, 60e3, 120e3, 240e3].find((ms) => age <= ms) ?? 300e3;
  const top = ceiling(Math.max(...series.flatMap(({ value }) => history.map((sample) => value(sample) ?? 0))));
  const x = (/** @type {Sample} */ sample) => Math.round(SIDE * (1 - (now - sample.at) / span));

  const shapes = series.map(({ colour, value }) => {
    let [line, area] = ["", ""];
    for (const run of runs(history, value, 4 * period_ms)) {
      const points = run.map((sample) => [x(sample), Math.round(SIDE * (1 - (value(sample) ?? 0) / top))]);
      line += `M${points.join("L")}h0`;
      area += `M${points[0]?.[0]} ${SIDE}L${points.join("L")}V${SIDE}Z`;
    }
    return [el("path.area", { d: area, fill: colour }), el("path.stroke", { d: line, stroke: colour })];
  });
  const width = (SIDE * period_ms) / span;
  const readings = history.map((sample) => {
    const values = series.map(({ name, value }) => `${name}: ${format(value(sample))}`);
    const tip = [new Date(sample.at).toLocaleTimeString(), ...values].join("\n");
    return el("rect.reading", { x: x(sample) - width, width: 1.5 * width, height: SIDE, "data-tip": tip });
  });
  const last = history.at(-1);
  const legend = series.map(({ name, colour, value }) =>
    el("span", {}, swatch(colour), el("span.faint", {}, name), el("b", {}, format(last && value(last)))),
  );
  const marks = [`${duration(span)} ago`, "now"];
  return card(
    title,
    el("div.legend", {}, legend),
    frame(title, [format(top), format(top / 2), "0"], marks, [shapes, readings]),
  );
}

/** The stretches of `history` without a gap. @param {Sample[]} history @param {Series["value"]} value @param {number} gap */
function runs(history, value, gap) {
  /** @type {Sample[][]} */
  const found = [];
  for (const sample of history.filter((sample) => value(sample) !== undefined)) {
    const run = found.at(-1);
    if (run && sample.at - (run.at(-1)?.at ?? 0) < gap) run.push(sample);
    else found.push([sample]);
  }
  return found;
}

/** @param {Page} page */
export function throughput(page) {
  /** @type {Series[]} */
  const series = [
    { name: "Push", colour: "var(--c0)", value: (sample) => sample.rates?.push },
    { name: "Fetch", colour: "var(--c1)", value: (sample) => sample.rates?.fetch },
  ];
  return plot(page, "Throughput", series, rate);
}

/** @param {Page} page @param {string} title @param {string} name @param {"memory" | "disk" | "held"} field */
export function level(page, title, name, field) {
  return plot(page, title, [{ name, colour: "var(--c0)", value: (sample) => sample[field] }], (bytes) =>
    size(bytes ?? 0),
  );
}

/** @param {Page} page */
export function resources(page) {
  return el(
    "div.row",
    {},
    throughput(page),
    level(page, "Memory", "Used", "memory"),
    level(page, "Disk", "Used", "disk"),
  );
}
