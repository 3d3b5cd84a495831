import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';

/** @import { Content } from '../lib/dom.js' */
/**
 * A heading, a row's cell, and any of the classes `number`, `mono`, `fill` (takes the spare width, on
 * one line), `wrap`, `long` (wraps, and has its own line on a narrow screen), `minor` (left out on a narrow screen) and `buttons`.
 * @template Row
 * @typedef {[heading: string, cell: (row: Row) => Content, classes?: string]} Column
 */

/** A topic may have 100,000 partitions, which no page could hold. */
const maxRows = 1000;

/**
 * A click anywhere on a row follows its first link, or presses its first button of the class `opens`.
 * @param {MouseEvent} event
 */
function openRow({ target }) {
  if (!(target instanceof Element) || target.closest('a, button') || getSelection()?.toString()) return;
  const opener = target.closest('tr')?.querySelector('td:first-child a, .opens');
  if (opener instanceof HTMLElement) opener.click();
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {Node | string} [none] stands in for a table with no rows
 */
export function table(rows, columns, none) {
  if (rows.length === 0 && none) return none;
  const head = h('tr', '', columns.map(([heading, , classes]) => h('th', { class: classes, scope: 'col' }, heading)));
  const body = rows.slice(0, maxRows).map((row) => h('tr', '', columns.map(([, cell, classes]) => h('td', classes ?? '', cell(row)))));
  const rest = rows.length > maxRows && h('caption', '', `These are the first ${count(maxRows)} of ${count(rows.length)}. The millrace command lists all.`);
  return h('div', 'scroll', h('table', '', rest, h('thead', '', head), h('tbody', { onclick: openRow }, body)));
}

/**
 * @param {string} text
 * @param {string} href
 */
export const named = (text, href) => h('a', { class: 'name', href }, text);
