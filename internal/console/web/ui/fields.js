// The fields of forms, and readers of what was typed in them.

import { h } from '../lib/dom.js';

/** @import { Content } from '../lib/dom.js' */
/** @typedef {Record<string, string | number | boolean | undefined>} Options are a control's attributes, but for `hint` */
/** @typedef {Record<string, string>} Values has each control that is shown, by name */

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {unknown} hint
 */
const labelled = (label, control, hint) => h('label', 'field', h('span', '', label), control, typeof hint === 'string' && h('small', 'muted', hint));

/**
 * @param {string} label
 * @param {string} name
 * @param {Options} [options]
 */
export const input = (label, name, { hint, ...attributes } = {}) => labelled(label, h('input', { name, autocomplete: 'off', spellcheck: 'false', ...attributes }), hint);

/**
 * @param {string} label
 * @param {string} name
 * @param {Options} [options]
 */
export const textarea = (label, name, { hint, value, ...attributes } = {}) => labelled(label, h('textarea', { name, rows: 3, spellcheck: 'false', ...attributes }, String(value ?? '')), hint);

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, string> | string[]} choices are labels by value, or just values
 * @param {Options} [options]
 */
export function select(label, name, choices, { hint, value: chosen, ...attributes } = {}) {
  const options = Array.isArray(choices) ? choices.map((c) => [c, c]) : Object.entries(choices);
  return labelled(label, h('select', { name, ...attributes }, options.map(([value, text]) => h('option', { value, selected: value === chosen }, text))), hint);
}

/** @param {Content[]} fields are put side by side */
export const row = (...fields) => h('div', 'fields', ...fields);

/**
 * Shows fields only while another control has a value.
 * @param {string} name
 * @param {string} value
 * @param {Content[]} fields
 */
export const when = (name, value, ...fields) => h('fieldset', { 'data-when': name, 'data-is': value }, ...fields);

/**
 * @param {string} className
 * @param {(values: Values) => unknown} submit
 * @param {Content[]} content
 */
export function form(className, submit, ...content) {
  const element = h('form', className, ...content);
  const values = () => Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value)]));
  const reveal = () => {
    for (const set of element.querySelectorAll('fieldset')) set.disabled = values()[set.dataset.when ?? ''] !== set.dataset.is;
  };
  element.addEventListener('input', reveal);
  element.addEventListener('submit', (event) => {
    event.preventDefault();
    submit(values());
  });
  reveal();
  return element;
}

/** @param {string | undefined} text */
export const optionalNumber = (text) => (text ? Number(text) : undefined);

/** @param {string | undefined} text is a time in the visitor's zone */
export const optionalTime = (text) => (text ? new Date(text).toISOString() : undefined);

/** @param {string} text has items between commas */
export const items = (text) => text.split(',').map((item) => item.trim()).filter(Boolean);

/**
 * @param {string} text has a name=value on each line
 * @returns {[string, string][]}
 */
export function pairs(text) {
  return text.split(/\r?\n/).filter((line) => line.trim()).map((line) => {
    const at = line.indexOf('=');
    if (at < 1) throw new Error(`“${line.slice(0, 80)}” is not written as name=value.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
}
