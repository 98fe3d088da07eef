// Tables that sort, filter and show a page of rows at a time, so that their cost does not grow with the cluster.

import { el } from "./dom.js";
import { number } from "./format.js";
import { card, empty } from "./parts.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Content} cell
 * @property {(row: Row) => number | string} key Numbers sort largest first, and text from A.
 * @property {string} [kind] Classes, each after a dot: "number", "meter", and "extra" for what a narrow window drops.
 */

/**
 * @template Row
 * @typedef {object} Table
 * @property {string} title
 * @property {Row[]} rows In the order that holds until a column is chosen.
 * @property {Column<Row>[]} columns
 * @property {number} pageSize
 * @property {Content} none What to show when there are no rows.
 * @property {(row: Row) => string} [text] What the filter searches.
 * @property {(row: Row) => boolean} [isChosen]
 */

/** @type {Map<string, {column: number, reversed: boolean, filter: string, page: number}>} */
const choices = new Map();
const alphabet = new Intl.Collator("en", { numeric: true });

/** @param {string} title */
function choiceOf(title) {
  const choice = choices.get(title) ?? { column: -1, reversed: false, filter: "", page: 0 };
  choices.set(title, choice);
  return choice;
}

export const forgetChoices = () => choices.clear();

/** Takes in a click on a table's button or typing in its filter, and says whether it was that. @param {Event} event */
export function operate({ target, type }) {
  if (!(target instanceof HTMLElement) || !target.dataset.table) return false;
  const { table, column, page } = target.dataset;
  const choice = choiceOf(table);
  if (target instanceof HTMLInputElement) {
    if (type === "input") Object.assign(choice, { filter: target.value, page: 0 });
  } else if (column) {
    const reversed = choice.column === Number(column) && !choice.reversed;
    Object.assign(choice, { column: Number(column), reversed, page: 0 });
  } else {
    choice.page = Number(page);
  }
  return true;
}

/** @template Row @param {Table<Row>} spec */
export function table({ title, rows, columns, pageSize, none, text, isChosen }) {
  if (rows.length === 0) return card(title, null, none);
  const choice = choiceOf(title);
  const sought = choice.filter.trim().toLowerCase();
  const found = rows.filter((row) => !sought || text?.(row).toLowerCase().includes(sought));
  const key = columns[choice.column]?.key;
  if (key) found.sort((a, b) => compare(key(a), key(b)) * (choice.reversed ? -1 : 1));
  const descends = key && found[0] && (typeof key(found[0]) === "number") !== choice.reversed;

  const page = Math.max(0, Math.min(choice.page, Math.ceil(found.length / pageSize) - 1));
  const shown = found.slice(page * pageSize, (page + 1) * pageSize);
  const head = columns.map(({ title: name, kind = "" }, index) =>
    el(
      `th${kind}`,
      { "aria-sort": index === choice.column && (descends ? "descending" : "ascending") },
      el("button", { "data-table": title, "data-column": index }, name),
    ),
  );
  const body = shown.map((row) =>
    el(
      isChosen?.(row) ? "tr.chosen" : "tr",
      {},
      columns.map(({ cell, kind = "" }) => el(`td${kind}`, {}, cell(row))),
    ),
  );
  const filter = { type: "search", placeholder: "Filter", "aria-label": `Filter ${title}`, value: choice.filter };
  return card(
    title,
    text && (rows.length > pageSize || sought !== "") && el("input", { ...filter, "data-table": title }),
    el("div.scroll", {}, el("table", {}, el("thead", {}, el("tr", {}, head)), el("tbody", {}, body))),
    found.length === 0 && empty("Nothing matches", `None of the ${number(rows.length)} rows has that text.`),
    found.length > pageSize && pager(title, page, pageSize, found.length),
  );
}

/** @param {number | string} a @param {number | string} b */
function compare(a, b) {
  return typeof a === "number" && typeof b === "number" ? b - a : alphabet.compare(String(a), String(b));
}

/** @param {string} title @param {number} page @param {number} pageSize @param {number} rows */
function pager(title, page, pageSize, rows) {
  const last = Math.min((page + 1) * pageSize, rows);
  return el(
    "footer",
    {},
    el("span.faint", {}, `${number(page * pageSize + 1)}–${number(last)} of ${number(rows)}`),
    el("button", { "data-table": title, "data-page": page - 1, disabled: page === 0 && "" }, "Previous"),
    el("button", { "data-table": title, "data-page": page + 1, disabled: last === rows && "" }, "Next"),
  );
}
