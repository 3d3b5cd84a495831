// Saves messages as files.

import { h } from './dom.js';

/**
 * The type keeps a browser from ever showing the content as a page of this origin.
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  h('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A spreadsheet runs a cell that begins so, even if it is quoted. */
const formula = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/;
const number = /^-?\d+(\.\d+)?$/;

/** @param {unknown} value */
function cell(value) {
  const text = typeof value === 'object' && value ? JSON.stringify(value) : String(value ?? '');
  return `"${formula.test(text) && !number.test(text) ? "'" : ''}${text.replaceAll('"', '""')}"`;
}

/**
 * The columns are all the fields that any row has. The byte order mark tells Excel that it is UTF-8.
 * @param {object[]} rows
 */
export function csv(rows) {
  const names = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  const lines = [names, ...rows.map((row) => names.map((name) => Reflect.get(row, name)))];
  return `\ufeff${lines.map((line) => `${line.map(cell).join(',')}\r\n`).join('')}`;
}

/** @param {object[]} rows */
export const jsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');
