// Draws boxes in three columns, with lines between neighbouring columns.

import { h, svg } from '../lib/dom.js';

/** @typedef {{column: number, label: string, note: string, href?: string}} Box */
/** @typedef {{from: Box, to: Box, weight: number, label: string}} Line has a weight of 0 if it is idle */

const [width, boxWidth, boxHeight, rowHeight, top] = [1100, 240, 52, 66, 30];

/**
 * @param {string} text
 * @param {number} most
 */
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/**
 * Orders the middle column by label, and the others by what they are joined to, so that few lines cross.
 * @param {Line[]} lines
 */
function columnsOf(lines) {
  const boxes = [...new Set(lines.flatMap((line) => [line.from, line.to]))].toSorted((a, b) => a.label.localeCompare(b.label));
  const middle = boxes.filter((box) => box.column === 1);
  /** @param {Box} box */
  function pull(box) {
    const rows = lines.filter((line) => line.from === box || line.to === box).map((line) => middle.indexOf(line.from === box ? line.to : line.from));
    return rows.reduce((sum, row) => sum + row, 0) / rows.length;
  }
  const side = (/** @type {number} */ column) => boxes.filter((box) => box.column === column).toSorted((a, b) => pull(a) - pull(b));
  return [side(0), middle, side(2)];
}

/**
 * @param {string[]} headings
 * @param {Line[]} lines
 */
export function graph(headings, lines) {
  const columns = columnsOf(lines);
  const rows = Math.max(...columns.map((boxes) => boxes.length));
  const heaviest = Math.max(...lines.map((line) => line.weight));
  const left = (/** @type {number} */ column) => 1 + (column * (width - boxWidth - 2)) / 2;
  const middleOf = (/** @type {Box} */ box) => top + ((columns[box.column].indexOf(box) + 0.5) * rows * rowHeight) / columns[box.column].length;

  const curves = lines.map(({ from, to, weight, label }) => {
    const [x1, y1, x2, y2] = [left(from.column) + boxWidth, middleOf(from), left(to.column), middleOf(to)];
    const d = `M${x1},${y1}C${(x1 + x2) / 2},${y1} ${(x1 + x2) / 2},${y2} ${x2},${y2}`;
    return svg('g', `edge series-${from.column} ${weight ? '' : 'idle'}`,
      svg('title', '', `${from.label} → ${to.label}: ${label}`),
      svg('path', { class: 'band', d, 'stroke-width': weight ? 4 + 14 * Math.sqrt(weight / heaviest) : 0 }),
      svg('path', { class: 'dashes', d }));
  });
  const boxes = columns.flat().map((box) => svg(box.href ? 'a' : 'g', { class: 'box', href: box.href, transform: `translate(${left(box.column)} ${middleOf(box) - boxHeight / 2})` },
    svg('title', '', `${box.label}\n${box.note}`),
    svg('rect', { width: boxWidth, height: boxHeight, rx: 8 }),
    svg('text', { x: 14, y: 22 }, shorten(box.label, 27)),
    svg('text', { x: 14, y: 40, class: 'note' }, shorten(box.note, 34))));
  return h('div', 'scroll', svg('svg', { class: 'graph', viewBox: `0 0 ${width} ${top + rows * rowHeight}` },
    headings.map((heading, column) => svg('text', { x: left(column), y: 14, class: 'column' }, heading)), curves, boxes));
}
