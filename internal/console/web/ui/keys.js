// Keyboard shortcuts.

import { h } from '../lib/dom.js';
import { go, link } from '../lib/router.js';
import { menu } from '../pages/index.js';
import { dialog } from './dialog.js';
import { switchNamespace } from './namespaces.js';
import { switchTheme } from './theme.js';

/** @param {number} step */
function moveAmongRows(step) {
  const rows = [...document.querySelectorAll('main tbody tr')].flatMap((row) => row.querySelector('a, button') ?? []);
  const at = rows.findIndex((opener) => opener.closest('tr')?.contains(document.activeElement));
  const next = rows[Math.max(0, at + step)];
  if (next instanceof HTMLElement) next.focus();
}

/** @type {Map<string, [meaning: string, act: () => unknown]>} */
const keys = new Map(Object.entries({
  '/': ['Search or filter', () => /** @type {HTMLElement | null} */ (document.querySelector('main .search input'))?.focus()],
  j: ['Next row', () => moveAmongRows(1)],
  k: ['Previous row', () => moveAmongRows(-1)],
  n: ['Switch namespace', () => switchNamespace()],
  t: ['Switch between light and dark', switchTheme],
  '?': ['Show these keys', showKeys],
}));

export function showKeys() {
  const all = [...[...keys].map(([key, [meaning]]) => [key, meaning]), ...menu().map((page) => [`g ${page.menu.key}`, page.title])];
  dialog('Keyboard shortcuts', h('dl', 'facts', all.map(([key, meaning]) => [h('dt', '', key.split(' ').map((k) => h('kbd', '', k))), h('dd', '', meaning)])));
}

export function listenForKeys() {
  let last = '';
  addEventListener('keydown', (event) => {
    const typing = event.target instanceof Element && event.target.closest('input, select, textarea');
    if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog, .login')) return;
    const page = last === 'g' ? menu().find((p) => p.menu.key === event.key) : undefined;
    const act = page ? () => go(link`${page.path}`) : keys.get(event.key)?.[1];
    last = event.key;
    if (act) event.preventDefault();
    act?.();
  });
}
