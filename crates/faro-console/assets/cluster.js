// The cluster at a glance: what is wrong, the totals, and which application is filling which worker.

import { el } from "./dom.js";
import { count, duration, nameOf, number, percent, printable, rate, share, size } from "./format.js";
import * as parts from "./parts.js";
import { resources } from "./plot.js";
import { table } from "./table.js";

const WORKERS_A_PAGE = 15;

/** @param {Page} page */
export function cluster(page) {
  const { totals, workers } = page;
  const room = totals.disk_used + totals.disk_free;
  const others = [...tally(workers.map((worker) => worker.state))].filter(([state]) => state !== "ready");
  const ready = others.reduce((left, [, some]) => left - some, totals.workers);
  const versions = tally(workers.flatMap((worker) => ("version" in worker ? [printable(worker.version)] : [])));
  const remark = others.map(([state, some]) => `${number(some)} ${state}`).join(", ");
  const held = page.applications.reduce((sum, app) => sum + app.held_bytes, 0);
  return [
    parts.strip([
      [
        "Workers ready",
        `${number(ready)} of ${number(totals.workers)}`,
        remark || `Faro ${[...versions.keys()].join(", ")}`,
      ],
      ["Applications", number(page.application_count), `holding ${size(held)}`],
      ["Memory", percent(share(totals.memory_used, totals.memory_limit)), `of ${size(totals.memory_limit)}`],
      ["Disk", percent(share(totals.disk_used, room)), `${size(totals.disk_free)} free`],
      ["Back-pressure", number(totals.waiting_pushes), "pushes waiting for memory"],
    ]),
    resources(page),
    workers.length > WORKERS_A_PAGE && map(workers),
    applications(page),
    workerTable(page),
    page.tenants.length > 0 && tenants(page.tenants),
    page.source.alone &&
      workers.length === 1 &&
      el(
        "p.faint.small",
        {},
        ["Only this worker is shown. Start it with ", parts.code("--cluster"), " or ", parts.code("--registry")],
        " to see the others.",
      ),
  ];
}

/** @param {string[]} words */
function tally(words) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return counts;
}

/** @param {Page} page */
export function applications(page) {
  const most = page.applications[0]?.held_bytes ?? 0;
  const { length } = page.applications;
  /** @type {import("./table.js").Column<Application>[]} */
  const columns = [
    {
      title: "Application",
      cell: (app) => parts.twoLines([parts.swatch(parts.colourOf(app.id)), parts.appLink(app)], app.engine_id),
      key: nameOf,
    },
    {
      title: "User",
      kind: ".extra",
      cell: (app) => parts.twoLines(el("span.name", {}, printable(app.user) || "–"), app.tenant),
      key: (app) => app.user,
    },
    {
      title: "Holds",
      kind: ".meter",
      cell: (app) => parts.sized(app.held_bytes, most, parts.colourOf(app.id)),
      key: (app) => app.held_bytes,
    },
    {
      title: "Shuffles",
      kind: ".number.extra",
      cell: (app) => number(app.shuffle_count),
      key: (app) => app.shuffle_count,
    },
    ...rateColumns(),
  ];
  if (page.totals.workers > 1) {
    columns.splice(3, 0, {
      title: "Most on",
      kind: ".extra",
      cell: ({ workers: [first], worker_count, held_bytes }) =>
        first &&
        parts.twoLines(
          parts.workerLink(first.address),
          percent(share(first.held_bytes, held_bytes)),
          `${count(worker_count, "worker")} in all`,
        ),
      key: (app) => app.workers[0]?.held_bytes ?? 0,
    });
  }
  return table({
    title: length < page.application_count ? `Largest ${length} applications` : "Applications",
    rows: page.applications,
    columns,
    pageSize: 8,
    text: (app) => [app.name, app.engine_id, app.id, app.user, app.tenant].join("\n"),
    none: parts.empty(
      "No application holds data",
      [
        "A job appears here with its first shuffle. Name these workers in its ",
        parts.code("spark.faro.cluster"),
        " or ",
        parts.code("faro.cluster"),
      ],
      [", or try ", parts.code("faro bench"), "."],
    ),
  });
}

/** @returns {import("./table.js").Column<{rates?: Rates, state?: string}>[]} */
function rateColumns() {
  return [
    {
      title: "Push",
      kind: ".number.rate.extra",
      cell: (row) => rate(row.rates?.push),
      key: (row) => row.rates?.push ?? -1,
    },
    {
      title: "Fetch",
      kind: ".number.rate.extra",
      cell: (row) => rate(row.rates?.fetch),
      key: (row) => row.rates?.fetch ?? -1,
    },
  ];
}

/** @param {AnsweringWorker} worker */
const fullness = (worker) => share(worker.disk_used, worker.disk_used + worker.disk_free);

/** A tile for each worker. @param {ClusterWorker[]} workers */
function map(workers) {
  const tiles = workers.map((worker) => {
    const filled = worker.state === "unreachable" ? 0 : fullness(worker);
    const tip = `${worker.address}: ${worker.state}\n${parts.trouble(worker) || `disk ${percent(filled)} full`}`;
    const look = worker.state === "ready" ? `fill${Math.min(Math.floor(filled * 5), 4)}` : parts.toneOf(worker.state);
    // The table below reaches the same pages by keyboard.
    return el(`a.${look}`, { href: parts.href({ worker: worker.address }), tabindex: -1, "data-tip": tip });
  });
  const key = (/** @type {string} */ text, /** @type {string[]} */ ...looks) =>
    el(
      "span",
      {},
      looks.map((look) => el(`i.swatch.${look}`)),
      el("span.faint", {}, text),
    );
  const legend = [
    key("disk, empty to full", "fill0", "fill2", "fill4"),
    key("draining", "note"),
    key("degraded", "warn"),
    key("unwritable or unreachable", "bad"),
  ];
  return parts.card("Map", el("div.legend", {}, legend), el("div.map.inset", { "aria-hidden": "true" }, tiles));
}

/** @param {Page} page */
function workerTable({ workers, applications }) {
  const apps = new Map(applications.map((app) => [app.id, app]));
  const named = (/** @type {string} */ id) => {
    const app = apps.get(id);
    return app ? nameOf(app) : id;
  };
  /** @template T @param {(worker: AnsweringWorker) => T} read @param {T} otherwise */
  const answered = (read, otherwise) => (/** @type {ClusterWorker} */ worker) =>
    worker.state === "unreachable" ? otherwise : read(worker);
  const held = answered((worker) => worker.applications.reduce((sum, app) => sum + app.held_bytes, 0), 0);
  const most = Math.max(...workers.map(held));
  const urgency = (/** @type {ClusterWorker} */ worker) =>
    ["good", "note", "warn", "bad"].indexOf(parts.toneOf(worker.state));

  /** @param {AnsweringWorker} worker @returns {Content} */
  function filledBy({ applications: holdings, application_count }) {
    const [first] = holdings;
    if (!first) return el("span.faint", {}, "nothing");
    const app = apps.get(first.id);
    const more = application_count > 1 ? ` · ${count(application_count - 1, "other")}` : "";
    const segments = holdings.map(({ id, held_bytes }) => ({
      fraction: share(held_bytes, most),
      colour: parts.colourOf(id),
      tip: `${named(id)}\n${size(held_bytes)}`,
    }));
    const amount = el("span.faint.extra", {}, size(first.held_bytes), more);
    return [el("div.spread", {}, app ? parts.appLink(app) : first.id, amount), parts.bar(segments)];
  }

  /** @type {import("./table.js").Column<ClusterWorker>[]} */
  const columns = [
    {
      title: "Worker",
      cell: (worker) =>
        parts.twoLines(parts.workerLink(worker.address), ...answered((w) => [w.node, w.zone], [])(worker)),
      key: (worker) => worker.address,
    },
    {
      title: "State",
      cell: (worker) => parts.twoLines(parts.badge(worker.state), parts.trouble(worker)),
      key: urgency,
    },
    { title: "Filled by", kind: ".meter.wide", cell: answered(filledBy, null), key: held },
    {
      title: "Disk",
      kind: ".meter.extra",
      cell: answered((worker) => parts.gauge(worker.disk_used, worker.disk_used + worker.disk_free, true), []),
      key: answered(fullness, -1),
    },
    {
      title: "Memory",
      kind: ".meter.extra",
      cell: answered((worker) => parts.gauge(worker.memory_used, worker.memory_limit, false), []),
      key: answered((worker) => share(worker.memory_used, worker.memory_limit), -1),
    },
    ...rateColumns(),
  ];
  const words = answered(
    (worker) => [worker.node, worker.zone, worker.id, ...worker.applications.map(({ id }) => named(id))],
    [],
  );
  // On one page, rows that stay put are easier to watch. On many, the first must hold those that matter.
  const load = workers.length > WORKERS_A_PAGE ? held : () => 0;
  return table({
    title: "Workers",
    rows: workers.toSorted((a, b) => urgency(b) - urgency(a) || load(b) - load(a)),
    columns,
    pageSize: WORKERS_A_PAGE,
    text: (worker) => [worker.address, worker.state, ...words(worker)].join("\n"),
    none: null,
  });
}

/** @param {Tenant[]} rows */
function tenants(rows) {
  const left = (/** @type {Tenant} */ { expires }) => (expires === null ? Infinity : expires * 1000 - Date.now());
  return table({
    title: "Tenants",
    rows,
    columns: [
      { title: "Tenant", cell: ({ name }) => el("span.name", {}, printable(name)), key: ({ name }) => name },
      {
        title: "Holds",
        kind: ".meter",
        cell: (tenant) => parts.sized(tenant.held_bytes, rows[0]?.held_bytes ?? 0, "var(--other)"),
        key: (tenant) => tenant.held_bytes,
      },
      {
        title: "Quota on a worker",
        kind: ".meter",
        cell: ({ most_on_a_worker, quota }) =>
          quota === null ? "no quota" : parts.gauge(most_on_a_worker, quota, true),
        key: ({ most_on_a_worker, quota }) => share(most_on_a_worker, quota ?? 0),
      },
      {
        title: "Credential expires",
        kind: ".number.extra",
        cell: (tenant) =>
          tenant.expires === null ? "never" : left(tenant) > 0 ? `in ${duration(left(tenant))}` : "expired",
        key: (tenant) => -(tenant.expires ?? Number.MAX_VALUE),
      },
    ],
    pageSize: 8,
    text: ({ name }) => name,
    none: null,
  });
}
