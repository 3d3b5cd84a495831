// Choosing the namespace that the pages show.

import { get, queryString } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { here, namespace } from '../lib/router.js';
import { dialog } from './dialog.js';
import { searchBox } from './listing.js';
import { live, refresh } from './live.js';
import { badge, empty } from './parts.js';
import { named, table } from './table.js';

export function switchNamespace() {
  let prefix = '';
  const box = searchBox('Search, as in acme/', '', (text) => {
    prefix = text;
    refresh();
  });
  // A topic or a queue of this namespace means nothing in another, so only the section is kept.
  const address = (/** @type {string} */ ns) => `#/${here().segments[0]}${queryString({ ns })}`;
  const choices = live(async () => {
    /** @type {Api.NamespacePage} */
    const { namespaces, next } = await get('/namespaces', { prefix, limit: 12 });
    return [
      table(namespaces, [
        ['Namespace', (n) => [named(n.name, address(n.name)), ' ', n.name === namespace() && badge('shown', 'info')], 'fill'],
        ['', (n) => n.topics !== undefined && h('span', 'muted', plural(n.topics, 'topic')), 'number'],
      ], empty('Nothing matches', 'A namespace is named tenant/name.')),
      next && h('p', 'muted', 'There are more. Type the start of a name.'),
    ];
  }, 30_000);
  const element = dialog('Switch namespace', h('div', 'stack chooser', box, choices));
  element.addEventListener('click', ({ target }) => target instanceof HTMLAnchorElement && element.close());
}
