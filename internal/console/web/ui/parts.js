// The small parts that pages are made of.

import { ApiError, queryString } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capital } from '../lib/format.js';
import { choice, here, namespace } from '../lib/router.js';
import { icon } from './icons.js';

/** @import { Content } from '../lib/dom.js' */
/** @typedef {'good' | 'warn' | 'bad' | 'info' | ''} Tone */

/**
 * @param {{title: string, about?: string, trail?: [string, string][], actions?: Content}} heading has in trail the name and address of each page above
 * @param {Content[]} content
 */
export function page({ title, about, trail = [], actions }, ...content) {
  const above = trail.length > 0 && h('nav', { class: 'trail', 'aria-label': 'Breadcrumbs' }, trail.map(([name, href]) => h('a', { href }, name)));
  const heading = h('div', '', above, h('h1', '', title), about && h('p', 'muted', about));
  return h('div', 'stack', h('header', 'heading', heading, h('div', 'actions', actions)), ...content);
}

/**
 * @param {string} title
 * @param {Content} content
 * @param {Content} [actions]
 */
export const card = (title, content, actions) => h('section', 'card', title && h('header', '', h('h2', '', title), h('div', 'actions', actions)), content);

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{kind?: string, icon?: import('./icons.js').Icon, disabled?: boolean}} [options] kind is any of primary, danger, small and bare, which hides the label
 */
export function button(label, onclick, { kind = '', icon: name, disabled } = {}) {
  const bare = kind.includes('bare');
  return h('button', { type: 'button', class: `button ${kind}`, onclick, disabled, title: bare && label, 'aria-label': bare && label }, name && icon(name), !bare && label);
}

/**
 * @param {string} text
 * @param {Tone} [tone]
 */
export const badge = (text, tone = '') => h('span', `badge ${tone}`, text);

/** @param {[label: string, value: Content, note?: Content][]} figures */
export const stats = (figures) => h('dl', 'stats', figures.map(([label, value, note]) => h('div', '', h('dt', '', label), h('dd', '', value), note && h('dd', 'muted', note))));

/** @param {[label: string, value: Content][]} pairs are left out if they have no value */
export const facts = (pairs) => h('dl', 'facts', pairs.map(([label, value]) => (value || value === 0 ? [h('dt', '', label), h('dd', '', value)] : [])));

/**
 * @param {Tone} tone
 * @param {Content[]} content
 */
export const notice = (tone, ...content) => h('div', { class: `notice ${tone}`, role: tone === 'bad' && 'alert' }, icon(tone === 'good' ? 'good' : 'alert'), h('div', '', ...content));

/**
 * Says why there is nothing to show, and what to do next.
 * @param {string} title
 * @param {string} advice
 * @param {Content} [next]
 * @param {import('./icons.js').Icon} [picture]
 */
export const empty = (title, advice, next, picture = 'queues') => h('div', 'empty', icon(picture), h('h3', '', title), h('p', 'muted', advice), next);

/** @param {string} text */
export const command = (text) => h('code', 'command', text);

/** @param {string} text is a command that acts in a namespace, and is given the one shown */
export const commandHere = (text) => command(namespace() === 'public/default' ? text : `${text} -N ${namespace()}`);

/** @param {unknown} error */
export const explain = (error) => capital(error instanceof Error ? error.message : String(error));

/**
 * Stands in for what could not be loaded.
 * @param {unknown} error
 */
export function failure(error) {
  const status = error instanceof ApiError ? error.status : 0;
  const title = { 400: 'That was refused', 403: 'You do not have the right to see this', 404: 'Not found' }[status] ?? 'This cannot be shown now';
  return h('div', { class: 'empty failed', role: 'alert' }, icon(status === 403 ? 'lock' : 'alert'), h('h3', '', title), h('p', 'muted', explain(error)));
}

/**
 * Shows the tab that the address names, or else the first.
 * @param {Record<string, () => Content>} panels by label
 */
export function tabs(panels) {
  const labels = Object.keys(panels);
  const ids = labels.map((label) => label.toLowerCase().replaceAll(' ', '-'));
  const shown = Math.max(0, ids.indexOf(choice('tab')));
  const links = labels.map((label, i) => h('a', { href: `#/${here().place}${queryString({ ns: choice('ns'), tab: ids[i] })}`, 'aria-current': i === shown && 'page' }, label));
  return h('div', 'stack', h('nav', { class: 'tabs', 'aria-label': 'Sections' }, links), panels[labels[shown]]());
}
