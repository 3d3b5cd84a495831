// Starts the console, and shows the page that the address names.

import { onUnauthenticated } from './lib/api.js';
import { h } from './lib/dom.js';
import { here, link, match } from './lib/router.js';
import { loadSession, needsLogin } from './lib/session.js';
import { pages } from './pages/index.js';
import { login } from './pages/login.js';
import { listenForKeys } from './ui/keys.js';
import { empty, failure } from './ui/parts.js';
import { shell } from './ui/shell.js';
import { applyTheme } from './ui/theme.js';

function show() {
  if (needsLogin()) {
    document.title = 'Log in · Millrace';
    document.body.replaceChildren(login(show));
    document.querySelector('input')?.focus();
    return;
  }
  const page = pages.find((p) => match(p.path));
  const params = (page && match(page.path)) ?? {};
  const content = page?.show(params) ?? empty('There is no such page', 'The address may be mistyped.', h('a', { class: 'button', href: link`` }, 'Go to the overview'));
  const onTabs = document.activeElement?.closest('.tabs');
  document.title = [...Object.values(params), page?.title ?? 'Not found', 'Millrace'].join(' · ');
  document.body.replaceChildren(shell(here().segments[0], content));
  const focus = (onTabs && document.querySelector('.tabs [aria-current]')) ?? document.querySelector('main');
  if (focus instanceof HTMLElement) focus.focus({ preventScroll: true });
}

/** A node that is starting, or has no quorum, cannot yet say who the visitor is. */
async function start() {
  try {
    await loadSession();
  } catch (error) {
    document.body.replaceChildren(h('main', 'alone', failure(error), h('p', 'muted', 'The console opens as soon as the node answers.')));
    setTimeout(start, 2000);
    return;
  }
  onUnauthenticated(() => loadSession().then(() => needsLogin() && !document.querySelector('.login') && show()));
  addEventListener('hashchange', () => {
    show();
    scrollTo(0, 0);
  });
  listenForKeys();
  show();
}

applyTheme();
await start();
