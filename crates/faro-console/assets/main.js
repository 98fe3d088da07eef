// Follows the address bar, asks for the page's view as often as the server says, and draws it.
//
// A hidden tab asks for nothing. When the server is lost, the last picture stays, dimmed and dated.

import { application, pictured } from "./application.js";
import { cluster } from "./cluster.js";
import { el, update } from "./dom.js";
import { count, duration, nameOf, number, printable } from "./format.js";
import { code, dealColours, empty, notice } from "./parts.js";
import { forgetChoices, operate } from "./table.js";
import { worker } from "./worker.js";

const RETRY_MS = 2000;
const PATIENCE_MS = 15000;

const root = /** @type {HTMLElement} */ (document.getElementById("page"));
const tip = /** @type {HTMLElement} */ (document.getElementById("tip"));

/** @type {{place: string, page?: Page, detail?: Page, at?: Date, failure?: string}} */
let state = { place: "" };
let following = new AbortController();

/** @param {Record<string, string>} view @param {AbortSignal} signal @returns {Promise<Page>} */
async function ask(view, signal) {
  // Not a relative address, which would carry over a password typed into the address bar, and be refused for it.
  const url = new URL(`view?${new URLSearchParams(view)}`, location.origin + location.pathname);
  const options = { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The worker that serves this page does not answer. Any other worker's console shows the same.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function follow() {
  following.abort();
  following = new AbortController();
  const { signal } = following;
  const asked = new URLSearchParams(location.hash.slice(1));
  const [app, address] = [asked.get("app"), asked.get("worker")];
  /** @type {Record<string, string>} */
  const view = app ? { app } : address ? { worker: address } : {};
  const place = String(new URLSearchParams(view));
  if (place !== state.place) {
    state = { place };
    forgetChoices();
    scrollTo(0, 0);
  }
  draw();
  while (!signal.aborted && !document.hidden) {
    let next;
    try {
      const page = await ask(view, signal);
      const shuffle = app && pictured(page, asked.get("shuffle"));
      const detail = shuffle ? await ask({ app, shuffle: String(shuffle.stored_as) }, signal) : undefined;
      next = { place, page, detail, at: new Date() };
    } catch (error) {
      next = { ...state, failure: error instanceof Error ? error.message : String(error) };
    }
    if (signal.aborted) return;
    state = next;
    draw();
    await new Promise((wake) => setTimeout(wake, state.failure ? RETRY_MS : state.page?.period_ms));
  }
}

function draw() {
  const { page, detail, failure } = state;
  const place = new URLSearchParams(state.place);
  const [app, address] = [place.get("app"), place.get("worker")];
  if (page && !app) dealColours(page);
  const here = app && page?.applications[0] ? nameOf(page.applications[0]) : printable(app ?? address ?? "");
  document.title = here ? `${here} · Faro` : "Faro";
  const body = page && (app ? application(page, app, detail) : address ? worker(page, address) : cluster(page));
  const pulse = failure ? "Not updating" : page ? `Live, every ${duration(page.period_ms)}` : "Connecting";
  const header = el(
    "header.top",
    {},
    el("a.brand", { href: "#" }, el("img", { src: "icon.svg", alt: "" }), "Faro"),
    el("nav", {}, el("a", { href: "#" }, "Cluster"), here && [el("span.faint", {}, "/"), el("span.name", {}, here)]),
    el(`span.pulse.${failure ? "bad" : "good"}`, {}, pulse),
  );
  const waiting = !failure && empty("Asking the workers…");
  const main = el(failure ? "div.stack.stale" : "div.stack", {}, body ?? waiting);
  update(root, el("div", { id: "page" }, header, el("main", {}, el("div.stack", { role: "status" }, notices()), main)));
}

function notices() {
  const { page, failure, at } = state;
  if (failure) {
    const since = at && `This is how things stood at ${at.toLocaleTimeString()}. `;
    return notice("bad", at ? "Connection lost." : "Cannot load this page.", since, failure, " Trying again.");
  }
  if (!page) return null;
  const { totals, source } = page;
  const silent = totals.workers - totals.answering;
  return [
    source.error !== null &&
      notice("warn", "Cannot list the workers.", `Showing those last known. The cause: ${printable(source.error)}`),
    silent > 0 &&
      totals.workers > 1 &&
      notice("bad", `${number(silent)} of ${count(totals.workers, "worker")} unreachable.`, [
        "These figures leave out what is on them. Run ",
        code("faro check"),
        " to see which step fails.",
      ]),
  ];
}

/** @param {PointerEvent} event */
function point({ target, clientX, clientY }) {
  tip.textContent = (target instanceof Element && target.closest("[data-tip]")?.getAttribute("data-tip")) || "";
  tip.hidden = !tip.textContent;
  tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

for (const type of ["click", "input"]) root.addEventListener(type, (event) => operate(event) && draw());
addEventListener("pointermove", point);
addEventListener("hashchange", () => {
  tip.hidden = true;
  follow();
});
document.addEventListener("visibilitychange", follow);
follow();
