// Starts real servers on loopback, and calls their API.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const password = 'a password for tests';
export const home = '/namespaces/public/default';

/**
 * @param {string[]} flags
 * @param {string} [peer] is the address of the peer listener
 */
export async function startServer(flags = [], peer = '0') {
  const dir = mkdtempSync(join(tmpdir(), 'millrace-console-'));
  const ready = join(dir, 'ready.json');
  const auth = flags.includes('--auth');
  const listeners = ['kafka=0', 'http=0', `peer=${peer}`].flatMap((l) => ['--listen', l]);
  const child = spawn(process.env.MILLRACE_BINARY ?? 'millrace', ['serve', '--data-dir', join(dir, 'data'), '--ready-file', ready, ...listeners, ...flags], {
    env: auth ? { MILLRACE_ADMIN_PASSWORD: password } : {},
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(child, 'exit');
  let log = '';
  child.stderr.on('data', (text) => (log = (log + text).slice(-10_000)));
  const discard = () => {
    child.kill('SIGKILL');
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  };
  process.once('exit', discard);
  for (const deadline = Date.now() + 60_000; !existsSync(ready); await sleep(20)) {
    if (child.exitCode !== null || Date.now() > deadline) throw new Error(`the server did not start:\n${log}`);
  }
  /** @type {{http: string, kafka: string}} */
  const { http, kafka } = JSON.parse(readFileSync(ready, 'utf8'));
  const origin = `http://${http}`;

  /**
   * Calls the API as the administrator.
   * @param {string} method
   * @param {string} route is below /v1
   * @param {unknown} [body]
   * @param {string} [client]
   * @returns {Promise<any>}
   */
  async function call(method, route, body, client = 'tests') {
    const headers = { 'User-Agent': client, 'Content-Type': 'application/json', ...(auth && { Authorization: `Basic ${btoa(`admin:${password}`)}` }) };
    const response = await fetch(`${origin}/v1${route}`, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} ${route}: ${await response.text()}`);
    return response.json();
  }
  return { origin, kafka, call, stop: () => (discard(), exited) };
}

/** Starts three nodes that form a cluster. */
export async function startCluster() {
  const spare = [1, 2, 3].map(() => createServer().listen(0, '127.0.0.1'));
  await Promise.all(spare.map((s) => once(s, 'listening')));
  const peers = spare.map((s) => `127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (s.address()).port}`);
  await Promise.all(spare.map((s) => once(s.close(), 'close')));
  return Promise.all(peers.map((peer) => startServer(['--cluster', peers.join(',')], peer)));
}

/** @typedef {Awaited<ReturnType<typeof startServer>>} Server */
