// A list that the server searches and pages, so that its length does not matter.

import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { choice, remember } from '../lib/router.js';
import { icon } from './icons.js';
import { live, refresh } from './live.js';
import { button, empty } from './parts.js';
import { table } from './table.js';

/** @import { Content } from '../lib/dom.js' */

const pageSize = 25;
/** One call searches 100,000 topics, so this many fill a page from among a million. */
const maxCalls = 12;

/**
 * @template Row
 * @typedef {(search: string, page: {after: string, limit: number}) => Promise<{rows: Row[], next?: string, total?: number}>} Loader
 */

/**
 * The server bounds the work of each call, so its pages may be short, or empty, long before the end.
 * @template Row
 * @param {Loader<Row>} load
 * @param {string} search
 * @param {string} after
 */
async function fillPage(load, search, after) {
  let page = await load(search, { after, limit: pageSize });
  for (let calls = 1; calls < maxCalls && page.next && page.rows.length < pageSize; calls++) {
    const more = await load(search, { after: page.next, limit: pageSize - page.rows.length });
    page = { ...more, rows: [...page.rows, ...more.rows] };
  }
  return page;
}

/**
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => unknown} [changed] is called once typing pauses
 */
export function searchBox(label, value, changed) {
  let timer = 0;
  const input = h('input', { type: 'search', name: 'search', value, placeholder: label, 'aria-label': label, autocomplete: 'off', spellcheck: 'false' });
  input.addEventListener('input', () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && changed?.(input.value.trim()), 200);
  });
  return h('label', 'search', icon('search'), input, h('kbd', '', '/'));
}

/**
 * @template Row
 * @param {object} list
 * @param {string} list.label says what the search box matches
 * @param {Loader<Row>} list.load
 * @param {import('./table.js').Column<Row>[]} list.columns
 * @param {() => Content} list.none stands in for an empty list
 */
export function listing({ label, load, columns, none }) {
  let search = choice('q');
  /** Where each page began, up to this one. */
  let starts = [''];
  /** @param {string[]} to */
  const turn = (to) => {
    starts = to;
    refresh();
  };
  const box = searchBox(label, search, (text) => {
    search = text;
    remember({ q: text });
    turn(['']);
  });
  const results = live(async () => {
    const [searched, pages] = [search, starts];
    const { rows, next, total } = await fillPage(load, searched, pages.at(-1) ?? '');
    if (rows.length === 0 && !next && pages.length === 1) return searched ? empty('Nothing matches', `No name fits “${searched}”.`) : none();
    const pager = h('footer', '',
      h('span', 'muted', `Page ${pages.length}`, total !== undefined && ` · ${count(total)} in all`),
      button('Previous', () => turn(pages.slice(0, -1)), { kind: 'small', disabled: pages.length === 1 }),
      button('Next', () => turn([...pages, next ?? '']), { kind: 'small', disabled: !next }));
    return h('div', '', table(rows, columns, empty('Nothing on this page', next ? 'There may be more on the next.' : 'This is the end of the list.')), pager);
  }, 5000);
  return h('section', 'card', h('header', '', box), results);
}
