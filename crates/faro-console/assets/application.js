// One application: its shuffles, the partitions of one of them, and the workers that hold it.

import { el } from "./dom.js";
import { count, duration, nameOf, number, printable, size } from "./format.js";
import { card, code, empty, href, sized, strip, workerLink } from "./parts.js";
import { level, throughput } from "./plot.js";
import { skew } from "./skew.js";
import { table } from "./table.js";

/** @param {Shuffle} shuffle */
const titleOf = ({ label, stored_as }) => (label === null ? `Stored as ${stored_as}` : `Shuffle ${label}`);

/** The shuffle to picture: the one asked for while it lasts, or else the largest. @param {Page} page @param {string | null} asked */
export function pictured(page, asked) {
  const shuffles = page.applications[0]?.shuffles ?? [];
  return shuffles.find((shuffle) => String(shuffle.stored_as) === asked) ?? shuffles[0];
}

/** @param {Page} page @param {string} id @param {Page | undefined} detail The view of the pictured shuffle. */
export function application(page, id, detail) {
  const [app] = page.applications;
  if (!app) {
    const why = `No worker holds data of ${printable(id)}. It may have finished, been evicted, or not shuffled yet. `;
    return el("div.card", {}, empty("No such application", why, el("a", { href: "#" }, "Back to the cluster")));
  }
  const shown = detail?.applications[0]?.shuffles[0];
  const facts = [app.engine_id, app.user && `user ${app.user}`, app.tenant && `tenant ${app.tenant}`].filter(Boolean);
  const shuffles = table({
    title: "Shuffles",
    rows: app.shuffles,
    columns: [
      {
        title: "Shuffle",
        cell: (shuffle) => el("a", { href: href({ app: id, shuffle: String(shuffle.stored_as) }) }, titleOf(shuffle)),
        key: titleOf,
      },
      {
        title: "Holds",
        kind: ".meter.wide",
        cell: (shuffle) => sized(shuffle.held_bytes, app.shuffles[0]?.held_bytes ?? 0, "var(--c0)"),
        key: (shuffle) => shuffle.held_bytes,
      },
      { title: "Fetched", kind: ".number", cell: (row) => size(row.fetched_bytes), key: (row) => row.fetched_bytes },
      {
        title: "Workers",
        kind: ".number.extra",
        cell: (row) => number(row.worker_count),
        key: (row) => row.worker_count,
      },
    ],
    pageSize: 8,
    text: titleOf,
    isChosen: (shuffle) => shuffle.stored_as === shown?.stored_as,
    none: empty("No shuffle holds data", "Its shuffles so far have been released."),
  });
  const workers = table({
    title: "Workers",
    rows: app.workers,
    columns: [
      { title: "Worker", cell: ({ address }) => workerLink(address), key: ({ address }) => address },
      {
        title: "Holds",
        kind: ".meter.wide",
        cell: (holder) => sized(holder.held_bytes, app.workers[0]?.held_bytes ?? 0, "var(--c0)"),
        key: (holder) => holder.held_bytes,
      },
    ],
    pageSize: 8,
    text: ({ address }) => address,
    none: null,
  });
  return [
    el("div.title", {}, el("h1", {}, nameOf(app)), el("p.faint", {}, printable(facts.join(" · ")))),
    strip([
      ["Holds", size(app.held_bytes), `on ${count(app.worker_count, "worker")}, all copies`],
      ["Shuffles", number(app.shuffle_count), "with data"],
      ["Pushed", size(app.pushed_bytes), "all copies"],
      ["Fetched", size(app.fetched_bytes)],
      ["Last heard", `${duration(app.quiet_ms)} ago`],
    ]),
    shown?.partitions && card(`${titleOf(shown)}: partition sizes`, null, skew(shown.partitions)),
    el("div.row", {}, shuffles, workers),
    el("div.row", {}, throughput(page), level(page, "Data", "Held", "held")),
    el("p.faint.small", {}, "To stop it and free its space, give ", code("faro evict"), " its id: ", code(app.id)),
  ];
}
