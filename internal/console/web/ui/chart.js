// A line chart of the last few minutes.

import { h, svg, update } from '../lib/dom.js';
import { time } from '../lib/format.js';

/** @typedef {{at: number, values: (number | undefined)[]}} Point has a time in milliseconds, and a value for each line, if it has one then */

const spanMillis = 300_000;
const [width, height] = [600, 100];

/**
 * Returns a round number at or above n, whose half is round too.
 * @param {number} n
 * @param {number} base is 1024 for bytes
 */
function ceiling(n, base) {
  const unit = base ** Math.floor(Math.log(n) / Math.log(base));
  const power = 10 ** Math.floor(Math.log10(n / unit));
  const round = ([1, 2, 3, 4, 6, 8, 10].find((step) => step * power * unit >= n) ?? 10) * power;
  return (round >= 1000 ? base : round) * unit;
}

/**
 * @param {string} title
 * @param {{names: string[], format: (n: number) => string, least: number, base?: number}} options has in least the lowest top of the scale
 */
export function chart(title, { names, format, least, base = 1000 }) {
  const legend = h('div', 'legend');
  const scale = h('div', 'scale');
  const span = h('div', 'span');
  const plot = svg('svg', { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none', role: 'img', 'aria-label': title });
  /** @type {Point[]} */
  let points = [];
  /** @type {number | undefined} where the pointer is, from 0 to 1 */
  let pointer;

  function draw() {
    const end = points.at(-1)?.at ?? Date.now();
    const shown = Math.min(spanMillis, Math.max(20_000, end - (points[0]?.at ?? end)));
    const recent = points.filter((p) => p.at >= end - shown);
    const top = ceiling(Math.max(least, ...recent.flatMap((p) => p.values.map((v) => v ?? 0))), base);
    const x = (/** @type {Point} */ p) => (width * (1 - (end - p.at) / shown)).toFixed(1);
    const pointed = recent.find((p) => pointer !== undefined && p.at >= end - (1 - pointer) * shown);
    const lines = names.map((_, i) => {
      const runs = recent.map((p) => (p.values[i] === undefined ? '|' : `${x(p)},${(height * (1 - p.values[i] / top)).toFixed(1)}`)).join(' ');
      const unbroken = runs.split('|').map((run) => run.trim().split(' ')).filter((run) => run[0]);
      const area = unbroken.map((run) => `M${parseFloat(run[0])},${height} ${run.join(' ')}V${height}z`);
      return svg('g', `series-${i}`, svg('path', { class: 'area', d: area.join('') }), svg('path', { class: 'line', d: unbroken.map((run) => `M${run.join(' ')}h0`).join('') }));
    });
    update(plot,
      svg('path', { class: 'grid', d: [0, height / 2, height].map((y) => `M0,${y}H${width}`).join('') }),
      lines,
      pointed && svg('path', { class: 'cursor', d: `M${x(pointed)},0V${height}` }));
    update(scale, [top, top / 2, 0].map((n) => h('span', '', n ? format(n) : '0')));
    update(span, [end - shown, pointed?.at ?? end - shown / 2, end].map((at, i) => h('span', i === 1 && pointed ? 'pointed' : '', time(at).slice(11, 19))));
    const values = (pointed ?? recent.at(-1))?.values ?? [];
    update(legend, names.map((name, i) => h('span', `series-${i}`, name, h('b', '', values[i] === undefined ? '–' : format(values[i])))));
  }

  plot.addEventListener('pointermove', (event) => {
    const box = plot.getBoundingClientRect();
    pointer = (event.clientX - box.left) / box.width;
    draw();
  });
  plot.addEventListener('pointerleave', () => {
    pointer = undefined;
    draw();
  });
  draw();

  /** @param {Point[]} all are in order of time */
  function show(all) {
    points = all;
    draw();
  }
  return {
    element: h('section', 'card chart', h('header', '', h('h2', '', title), legend), h('div', 'plot', scale, plot, span)),
    show,
    /** @param {number[]} values are the lines' now */
    add: (...values) => show([...points.filter((p) => p.at > Date.now() - spanMillis), { at: Date.now(), values }]),
  };
}
