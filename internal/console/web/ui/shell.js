// The frame around every page.

import { h } from '../lib/dom.js';
import { go, link, namespace } from '../lib/router.js';
import { logOut, user } from '../lib/session.js';
import { menu } from '../pages/index.js';
import { dialog } from './dialog.js';
import { icon } from './icons.js';
import { showKeys } from './keys.js';
import { switchNamespace } from './namespaces.js';
import { button, failure } from './parts.js';
import { switchTheme } from './theme.js';

export const brand = () => h('div', 'brand', h('img', { src: 'console/logo.svg', alt: '' }), 'Millrace');

const leave = () => logOut().then(() => go('#/'), (error) => dialog('You are still logged in', failure(error)));

/** @param {string} section */
function links(section) {
  return [...Map.groupBy(menu(), (page) => page.menu.group)].map(([group, members]) => [
    h('h2', '', group),
    ...members.map((page) => h('a', { href: link`${page.path}`, 'aria-current': page.path === section && 'page' }, icon(page.menu.icon), page.title)),
  ]);
}

/**
 * @param {string} section is the first segment of the address
 * @param {Node} content
 */
export function shell(section, content) {
  const main = h('main', { tabindex: -1 }, content);
  const name = user()?.name;
  /** @type {HTMLElement} */
  const side = h('aside', 'side',
    h('header', '', brand(), button('Menu', () => side.classList.toggle('open'), { kind: 'bare', icon: 'menu' })),
    h('button', { class: 'switcher', title: 'Switch namespace', onclick: switchNamespace }, h('span', '', h('small', '', 'Namespace'), namespace()), icon('switch')),
    h('nav', { 'aria-label': 'Pages' }, links(section)),
    h('footer', '',
      h('span', { title: name }, name ?? 'Logins are off'),
      button('Keyboard shortcuts', showKeys, { kind: 'bare', icon: 'keys' }),
      button('Switch between light and dark', switchTheme, { kind: 'bare', icon: 'theme' }),
      name && button('Log out', leave, { kind: 'bare', icon: 'out' })));
  return h('div', 'shell', side, main);
}
