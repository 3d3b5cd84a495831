// Keeps a part of a page up to date for as long as it is shown.

import { ApiError } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { explain, failure, notice } from './parts.js';

/** Has every live part load again now, as after a change. */
export const refresh = () => dispatchEvent(new Event('refresh'));

/**
 * Runs step now and then every so often, one at a time, until it returns false or element leaves the page.
 * A hidden tab rests.
 * @param {Element} element
 * @param {number} everyMillis
 * @param {() => Promise<unknown>} step
 */
export async function repeat(element, everyMillis, step) {
  do {
    const round = new AbortController();
    const asked = new Promise((resolve) => addEventListener('refresh', resolve, { signal: round.signal }));
    const shown = new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { signal: round.signal }));
    if (!document.hidden && (await step()) === false) return round.abort();
    await Promise.race([asked, shown, new Promise((resolve) => setTimeout(resolve, everyMillis))]);
    round.abort();
  } while (element.isConnected);
}

/**
 * Shows what draw returns, again and again. A passing failure leaves the last drawing, under a warning.
 * A drawing is merged into the last (see update), so it must hold no field and no other live part.
 * @param {() => Promise<import('../lib/dom.js').Content>} draw
 * @param {string} [patience] says why the first drawing may be slow
 */
export function live(draw, everyMillis = 3000, patience = '') {
  const warning = h('div', '');
  const content = h('div', 'stack', h('div', { class: 'loading', role: 'progressbar', 'aria-label': 'Loading' }, patience));
  const element = h('div', 'live', warning, content);
  let drawn = false;
  void repeat(element, everyMillis, async () => {
    try {
      update(content, await draw());
      update(warning);
      return (drawn = true);
    } catch (error) {
      if (!(error instanceof ApiError)) reportError(error);
      drawn &&= error instanceof ApiError && (error.status === 0 || error.status >= 429);
      update(warning, drawn && notice('warn', `What follows is out of date. ${explain(error)}`));
      if (!drawn) update(content, failure(error));
      return !(error instanceof ApiError && error.status === 403); // each denial is audited
    }
  });
  return element;
}
