// Writes numbers and times for people.

const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {number} n */
const figures = (n) => String(Number(n.toPrecision(n < 1000 ? 3 : 4)));

/** @param {number} n is -1 if unknown */
export const count = (n) => (n < 0 ? '–' : whole.format(n));

/** @param {number} n */
export const compact = (n) => short.format(n < 10 ? Math.round(n * 10) / 10 : n);

/** @param {number} n */
export const rate = (n) => `${compact(n)}/s`;

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} n is -1 if unknown */
export function bytes(n) {
  if (n < 0) return '–';
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${figures(power ? n / 1024 ** power : Math.round(n))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}`;
}

/** @param {number} n */
export const byteRate = (n) => `${bytes(n)}/s`;

/** @param {number} s */
export function seconds(s) {
  if (s === 0) return '0 s';
  if (s < 1) return `${figures(s * 1000)} ms`;
  if (s < 120) return `${s < 10 ? s.toFixed(1) : Math.round(s)} s`;
  if (s < 7200) return `${Math.round(s / 60)} min`;
  return s < 172_800 ? `${Math.round(s / 3600)} h` : `${Math.round(s / 86_400)} days`;
}

/**
 * A time in the visitor's zone, as in 2026-03-01 17:05:09.120.
 * @param {string | number | undefined} when
 */
export function time(when) {
  if (!when) return '–';
  const date = new Date(when);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().replace('T', ' ').slice(0, -1);
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
