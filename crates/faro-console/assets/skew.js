// The picture of a shuffle's partition sizes, and what it says in a sentence.

import { el } from "./dom.js";
import { ceiling, count, number, percent, share, size, times } from "./format.js";
import { notice } from "./parts.js";
import { frame, SIDE } from "./plot.js";

/** This many times the median is skew, as it is by default to Spark's adaptive execution. */
const SKEWED = 5;

/** Below this, no partition makes a slow task, however it compares. */
const SMALL = 1 << 20;

/** @param {Partitions} partitions */
export function skew(partitions) {
  const { bytes, raw_bytes, median, largest, sampled, column_width } = partitions;
  const remarks = [
    `${size(bytes)} in ${count(partitions.count, "partition")} with data, counting one copy`,
    raw_bytes && `${size(raw_bytes)} before encoding`,
    column_width > 1 && `each bar is the largest of ${number(column_width)} neighbours`,
    sampled && "the largest are exact, and the rest a sample",
  ];
  const named = largest.map(({ id, bytes: held }) =>
    el("li", {}, el("span.faint", {}, `#${id}`), el("b", {}, size(held)), times(held / Math.max(median, 1))),
  );
  return [
    el("div.inset", {}, verdict(partitions)),
    picture(partitions),
    el("ol.largest.inset", { "aria-label": "Largest partitions" }, named),
    el("p.inset.faint.small", {}, `${remarks.filter(Boolean).join("; ")}.`),
  ];
}

/** @param {number} bytes @param {number} median */
const isSkewed = (bytes, median) => bytes >= SKEWED * median && bytes >= SMALL;

/** @param {Partitions} partitions */
function verdict({ largest: [first], median, bytes, count: withData }) {
  if (!first) return null;
  const part = share(first.bytes, bytes);
  const holds = `Partition ${first.id} holds ${size(first.bytes)}, ${percent(part)} of the shuffle`;
  const compared = `${holds} and ${times(first.bytes / Math.max(median, 1))} the median.`;
  if (isSkewed(first.bytes, median)) return notice("warn", "Skewed.", compared);
  // With so few, the median is itself one of the large ones.
  if (withData < SKEWED) return notice("note", `Data is in only ${count(withData, "partition")}.`, `${holds}.`);
  return notice("note", first.bytes < SKEWED * median ? "No skew." : "Uneven, but small.", compared);
}

/** @param {Partitions} partitions */
function picture({ columns, column_width, median, largest }) {
  const top = ceiling(largest[0]?.bytes ?? 0);
  const width = SIDE / columns.length;
  const bars = columns.map((partition, index) => {
    if (!partition) return null;
    const { id, bytes } = partition;
    const height = Math.max((SIDE * bytes) / top, 4);
    const tip = `Partition ${id}: ${size(bytes)}\n${times(bytes / Math.max(median, 1))} the median`;
    const shape = { x: (index + 0.1) * width, width: 0.8 * width, y: SIDE - height, height };
    return [
      el(isSkewed(bytes, median) ? "rect.partition.hot" : "rect.partition", shape),
      el("rect.reading", { x: index * width, width, height: SIDE, "data-tip": tip }),
    ];
  });
  const line = el("div.median", { style: `bottom: ${(100 * median) / top}%` });
  const marks = ["partition 0", `dashed: the median, ${size(median)}`, number(columns.length * column_width - 1)];
  return frame("Partition sizes", [size(top), size(top / 2), "0"], marks, bars, line);
}
