// A small shop's traffic, over Kafka and HTTP, for screenshots.

import { setTimeout as sleep } from 'node:timers/promises';
import kafkajs from 'kafkajs';
import { home, password } from './server.js';

const { Kafka, Partitioners, logLevel } = kafkajs;

const pick = (/** @type {string[]} */ among) => among[Math.floor(Math.random() * among.length)];
const id = () => Math.floor(Math.random() * 90_000 + 10_000);

const order = () => ({
  key: `customer-${id()}`,
  value: JSON.stringify({ order: id(), region: pick(['eu', 'us', 'apac']), total: id() / 100, paid: true, items: [{ sku: `sku-${id()}`, quantity: 2 }] }),
  headers: { source: pick(['web', 'app']) },
});

/**
 * Runs until the process exits.
 * @param {import('./server.js').Server} server
 */
export async function openShop({ call, kafka }) {
  const topics = { orders: 6, payments: 3, clicks: 12, shipments: 3, 'inventory.changes': 3, 'search.queries': 1 };
  for (const [name, partitions] of Object.entries(topics)) await call('POST', `${home}/topics`, { name, partitions });
  for (const name of ['emails', 'thumbnails']) await call('POST', `${home}/queues`, { name });
  await call('POST', `${home}/topics/orders/subscriptions`, { name: 'fraud-check', type: 'key-shared' });
  await call('POST', `${home}/subscriptions/nightly-report/seek`, { to: 'start', topics: ['payments'] });

  const client = (/** @type {string} */ clientId) => new Kafka({ clientId, brokers: [kafka], logLevel: logLevel.NOTHING, sasl: { mechanism: 'plain', username: 'admin', password } });
  const forever = async (/** @type {(wave: number) => Promise<unknown>} */ step, everyMillis = 400) => {
    for (const phase = Math.random() * 6; ; await sleep(everyMillis)) await step(1 + 0.35 * Math.sin(Date.now() / 7000 + phase) + 0.15 * Math.random());
  };

  /** @type {[string, string, number][]} */
  const producers = [['checkout', 'orders', 60], ['checkout', 'payments', 25], ['storefront', 'clicks', 240], ['warehouse', 'shipments', 12], ['warehouse', 'inventory.changes', 30]];
  for (const [name, topic, size] of producers) {
    const producer = client(name).producer({ createPartitioner: Partitioners.DefaultPartitioner });
    await producer.connect();
    void forever((wave) => producer.send({ topic, messages: Array.from({ length: size * wave }, order) }));
  }
  for (const [groupId, read] of Object.entries({ billing: ['orders', 'payments'], analytics: ['clicks', 'orders'], 'search-index': ['inventory.changes'] })) {
    const consumer = client(`${groupId}-1`).consumer({ groupId, minBytes: 1 << 20, maxWaitTimeInMs: 500 });
    await consumer.subscribe({ topics: read, fromBeginning: true });
    void consumer.run({ eachBatch: async () => {} });
  }

  const email = () => ({ key: `customer-${id()}`, value: JSON.stringify({ template: pick(['receipt', 'welcome']), to: `customer-${id()}@example.com` }) });
  void forever((wave) => call('POST', `${home}/queues/emails/batches`, { messages: Array.from({ length: 20 * wave }, email) }, 'notifier'), 1000);
  for (const [from, max, worker] of [['/queues/emails', 18, 'mailer'], ['/topics/orders/subscriptions/fraud-check', 400, 'fraud']]) {
    void forever(async () => {
      /** @type {Api.Deliveries} */
      const { messages } = await call('POST', `${home}${from}/receive?max=${max}&wait=1s&consumer=${worker}-1`, undefined, String(worker));
      const verdict = (/** @type {Api.Delivery} */ m) => (worker === 'mailer' && m.offset % 40 === 7 ? { outcome: 'reject', reason: pick(['mailbox is full', 'no such domain']) } : {});
      if (messages.length > 0) await call('POST', `${home}/receipts`, { verdicts: messages.map((m) => ({ receipt: m.receipt, ...verdict(m) })) });
    }, 1000);
  }
}

/** @param {import('./server.js').Server} server */
export async function addTenants({ call }) {
  for (const name of ['acme', 'globex']) await call('POST', '/tenants', { name });
  await call('POST', '/namespaces', { name: 'acme/staging' });
  await call('POST', '/users', { name: 'acme/deploy', roles: ['admin'], password });
  await call('POST', '/users', { name: 'acme/reports', roles: ['reader@acme/staging'] });
  await call('POST', '/users/acme%2Freports/tokens', { note: 'nightly job', ttl: '720h' });
  await call('POST', '/acls', { scope: 'acme/staging', subject: 'User:acme/reports', action: 'read', kind: 'topic', name: 'salaries', deny: true });
  await call('POST', '/acls', { scope: 'acme', subject: 'Role:writer', host: '10.0.0.0/8', action: 'create', kind: 'topic', name: 'events.', prefix: true });
  await call('PATCH', '/quotas/tenant/acme', { set: { bytesIn: 10 << 20, topics: 500 } });
  await call('PATCH', '/quotas/namespace/public%2Fdefault', { set: { messagesIn: 5000, storage: 1 << 30, topics: 20 } });
}
