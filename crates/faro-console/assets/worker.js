// One worker: its disks, and the applications that fill it.

import { applications } from "./cluster.js";
import { el } from "./dom.js";
import { duration, number, percent, printable, share, size } from "./format.js";
import { badge, code, empty, gauge, notice, strip, toneOf, trouble } from "./parts.js";
import { resources } from "./plot.js";
import { table } from "./table.js";

/** @param {Page} page @param {string} address */
export function worker(page, address) {
  const [found] = page.workers;
  if (!found) {
    const why = `${printable(address)} is not in this cluster's list. It may have been drained or stopped. `;
    return el("div.card", {}, empty("No such worker", why, el("a", { href: "#" }, "Back to the cluster")));
  }
  if (found.state === "unreachable") {
    const advice = ["Run ", code("faro check"), " to see which step fails."];
    return el("div.card", {}, empty(`${found.address} is unreachable`, `${trouble(found)}. `, advice));
  }
  const facts = [found.node, found.zone, `id ${found.id}`, `Faro ${found.version}`].filter(Boolean);
  const room = found.disk_used + found.disk_free;
  return [
    el(
      "div.title",
      {},
      el("h1", {}, found.address, " ", badge(found.state)),
      el("p.faint", {}, printable(facts.join(" · "))),
    ),
    found.state !== "ready" &&
      notice(toneOf(found.state) === "bad" ? "bad" : "warn", `It is ${found.state}:`, trouble(found)),
    strip([
      ["Up for", duration(found.uptime_ms)],
      [
        "Memory",
        percent(share(found.memory_used, found.memory_limit)),
        `${size(found.unflushed_bytes)} not yet on disk`,
      ],
      ["Disk", percent(share(found.disk_used, room)), `${size(found.disk_free)} free`],
      ["Back-pressure", number(found.waiting_pushes), "pushes waiting for memory"],
      ["Damage", number(found.damaged_segments), "segments since it started"],
    ]),
    resources(page),
    applications(page),
    table({
      title: "Disks",
      rows: found.disks,
      columns: [
        { title: "Directory", cell: ({ name }) => el("span.path", {}, printable(name)), key: ({ name }) => name },
        { title: "State", cell: ({ state }) => badge(state), key: ({ state }) => state },
        {
          title: "Used",
          kind: ".meter",
          cell: ({ used, free }) => gauge(used, used + free, true),
          key: ({ used }) => used,
        },
        { title: "Free", kind: ".number.extra", cell: ({ free }) => size(free), key: ({ free }) => free },
      ],
      pageSize: 24,
      none: null,
    }),
  ];
}
