// Saves every page of the console, in light, in dark and narrow, while a shop's traffic runs.

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { logIn, openTab, startBrowser } from './browser.js';
import { startServer } from './server.js';
import { addTenants, openShop } from './shop.js';

/** @type {Record<string, [place: string, ...clicks: string[]]>} */
const views = {
  login: [''],
  topics: ['topics'],
  messages: ['topics/orders'],
  message: ['topics/orders', 'tbody tr'],
  publish: ['topics/payments', 'role=button[name="Publish"]'],
  partitions: ['topics/orders?tab=partitions'],
  settings: ['topics/orders?tab=settings'],
  delete: ['topics/clicks?tab=flow', 'role=button[name="Delete"]'],
  queues: ['queues'],
  queue: ['queues/emails'],
  backlog: ['queues/emails?tab=backlog'],
  terms: ['queues/emails?tab=terms'],
  letters: ['queues/emails?tab=dead-letters'],
  'dead-letters': ['dead-letters'],
  subscriptions: ['subscriptions'],
  group: ['subscriptions/billing'],
  seek: ['subscriptions/nightly-report', 'role=button[name="Seek"]', 'role=button[name="Preview"]'],
  flow: ['flow'],
  tenants: ['tenants'],
  users: ['users'],
  user: ['users/acme%2Freports'],
  rights: ['rights'],
  roles: ['rights?tab=roles'],
  quotas: ['quotas'],
  empty: ['topics?ns=acme/staging'],
  missing: ['topics/no-such-topic'],
  health: ['health?behind=5s'],
  namespaces: ['topics', '.switcher'],
  cluster: ['cluster'],
  overview: [''],
};

/** @type {Record<string, import('playwright-core').BrowserContextOptions>} */
const looks = { light: { viewport: { width: 1360, height: 1000 } }, dark: { colorScheme: 'dark' }, narrow: { viewport: { width: 390, height: 860 } } };

const [server, browser] = await Promise.all([startServer(['--auth']), startBrowser()]);
await Promise.all([openShop(server), addTenants(server)]);
await Promise.all(Object.entries(looks).map(async ([look, options]) => {
  const { page, faults } = await openTab(browser, server.origin, { timezoneId: 'UTC', ...options });
  for (const [name, [place, ...clicks]] of Object.entries(views)) {
    await page.goto(`/#/${place}`);
    for (const selector of clicks) await page.locator(selector).first().dispatchEvent('click');
    await page.locator('h1').waitFor();
    await page.locator('.loading').first().waitFor({ state: 'detached' });
    // A chart of lag fills only while it is watched.
    await sleep({ overview: 60_000, group: 6000, queue: 6000 }[name] ?? 400);
    await page.screenshot({ path: join(process.argv[2], `${name}-${look}.png`), caret: 'initial', animations: 'allow' });
    if (name === 'login') await logIn(page, 'admin').then(() => page.locator('.shell').waitFor());
  }
  for (const fault of faults) console.error(fault);
}));
await browser.close();
process.exit();
