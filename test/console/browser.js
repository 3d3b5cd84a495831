// Drives headless Chromium, and watches for what no page may ever do.

import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { password } from './server.js';

export function startBrowser() {
  const executablePath = process.env.CHROMIUM ?? process.env.PATH?.split(delimiter).map((dir) => join(dir, 'chromium')).find(existsSync);
  if (!executablePath) throw new Error('install chromium, or name it in CHROMIUM');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'] });
}

/**
 * Opens a tab with no cookies. Its faults are each error of a script, breach of the content security
 * policy, dialog of the browser's own, and request to another origin.
 * @param {import('playwright-core').Browser} browser
 * @param {string} origin
 * @param {import('playwright-core').BrowserContextOptions} [options]
 */
export async function openTab(browser, origin, options) {
  const context = await browser.newContext({ baseURL: origin, viewport: { width: 1360, height: 860 }, timezoneId: 'Asia/Kolkata', reducedMotion: 'reduce', ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(45_000);
  /** @type {string[]} */
  const faults = [];
  page.on('pageerror', (error) => faults.push(String(error.stack)));
  page.on('console', (line) => line.type() === 'error' && !line.text().startsWith('Failed to load resource') && faults.push(line.text()));
  page.on('dialog', (dialog) => (faults.push(`a script said ${dialog.message()}`), dialog.dismiss()));
  page.on('request', (request) => new URL(request.url()).origin !== origin && faults.push(`a request went to ${request.url()}`));
  return { page, faults };
}

/**
 * @param {import('playwright-core').Page} page
 * @param {string} user
 */
export async function logIn(page, user, secret = password) {
  await page.getByLabel('User', { exact: true }).fill(user);
  await page.locator('[name=password]').fill(secret);
  await page.keyboard.press('Enter');
}
