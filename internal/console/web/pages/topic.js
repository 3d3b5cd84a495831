import { call, get, getIfAllowed } from '../lib/api.js';
import { bytes, count, plural, rate } from '../lib/format.js';
import { go, link, ns } from '../lib/router.js';
import { ask } from '../ui/dialog.js';
import { input } from '../ui/fields.js';
import { live } from '../ui/live.js';
import { badge, button, card, page, stats, tabs } from '../ui/parts.js';
import { table } from '../ui/table.js';
import { totalRate } from '../ui/traffic.js';
import { browser } from './browser.js';
import { flowGraph } from './flow.js';
import { publish } from './publish.js';
import { placeFields, placeFrom } from './seek.js';
import { settings } from './settings.js';
import { topicSubscriptions } from './subscriptions.js';
import { extent } from './topics.js';

/** A wider topic's size is not asked for every few seconds. */
const maxPartitionsWatched = 4096;

/**
 * @param {string} name
 * @returns {Promise<Api.Partition[]>}
 */
const partitionsOf = async (name) => (await get(ns`/topics/${name}/partitions`)).partitions;

/** @param {string} name */
const remove = (name) => ask({
  title: `Delete ${name}`,
  async preview() {
    await call('DELETE', ns`/topics/${name}`, { dryRun: true });
    const size = extent(await partitionsOf(name));
    return `The topic and its subscriptions would be deleted, with ${size.messages < 0 ? 'all its messages' : `${plural(size.messages, 'message')} (${bytes(size.bytes)})`}. This cannot be undone.`;
  },
  typed: name,
  verb: 'Delete',
  danger: true,
  async run() {
    await call('DELETE', ns`/topics/${name}`);
    go(link`topics`);
    return `Deleted ${name}.`;
  },
});

/** @param {string} name */
function trim(name) {
  /** @type {Api.Trimmed[]} */
  let planned = [];
  const total = () => plural(planned.reduce((sum, p) => sum + p.after - p.before, 0), 'message');
  ask({
    title: `Trim ${name}`,
    fields: placeFields('Delete what is before', { time: 'A time', offset: 'An offset', end: 'The end' }),
    async preview(values) {
      const { to, ...place } = placeFrom(values);
      planned = (await call('POST', ns`/topics/${name}/trim`, { dryRun: true }, { before: to, ...place })).partitions;
      return [`Up to ${total()} would be deleted. This cannot be undone.`,
        table(planned, [['Partition', (p) => p.partition], ['Starts at', (p) => count(p.before), 'number'], ['Would start at', (p) => count(p.after), 'number']])];
    },
    verb: 'Trim',
    danger: true,
    // The offsets are those previewed, so that what has been published since is spared.
    async run() {
      /** @type {Api.TrimResult} */
      const done = await call('POST', ns`/topics/${name}/trim`, {}, { before: 'offsets', offsets: Object.fromEntries(planned.map((p) => [p.partition, p.after])) });
      const failed = done.partitions.find((p) => p.error);
      if (failed) throw new Error(`Partition ${failed.partition} may not have been trimmed: ${failed.error}`);
      return `Trimmed ${name}.`;
    },
  });
}

/**
 * @param {string} name
 * @param {number} now
 */
const grow = (name, now) => ask({
  title: `Add partitions to ${name}`,
  fields: [input('Partitions in all', 'partitions', { type: 'number', min: now + 1, value: now + 1, required: true })],
  async preview({ partitions }) {
    await call('PATCH', ns`/topics/${name}`, { dryRun: true }, { partitions: Number(partitions) });
    return `It would go from ${now} to ${partitions} partitions. They cannot be removed, and a key's new messages may go to another partition than its old ones.`;
  },
  verb: 'Add partitions',
  run: ({ partitions }) => call('PATCH', ns`/topics/${name}`, {}, { partitions: Number(partitions) }).then(() => `${name} has ${partitions} partitions.`),
});

/** @param {string} name */
const partitions = (name) => live(async () => {
  const all = await partitionsOf(name);
  return card('Partitions', table(all, [
    ['Partition', (p) => [p.partition, ' ', p.error && badge(p.error, 'bad'), p.stable < p.end && badge('open transaction', 'info')]],
    ['Node', (p) => p.owner, 'number'],
    ['Start', (p) => count(p.start), 'number minor'],
    ['End', (p) => count(p.end), 'number'],
    ['Messages', (p) => count(extent([p]).messages), 'number minor'],
    ['Size', (p) => bytes(p.bytes), 'number'],
  ]), [button('Add partitions', () => grow(name, all.length), { kind: 'small' }), button('Trim', () => trim(name), { kind: 'small danger' })]);
});

/** @param {string} name */
const figures = (name) => live(async () => {
  /** @type {[Api.Topic, Api.Flows | undefined]} */
  const [about, flows] = await Promise.all([get(ns`/topics/${name}`), getIfAllowed(ns`/flows`, { topic: name })]);
  const size = extent(about.partitions > maxPartitionsWatched ? undefined : await partitionsOf(name));
  return stats([
    ['Messages', count(size.messages), bytes(size.bytes)],
    ['Published', rate(totalRate(flows?.producers ?? [])), plural(flows?.producers.length ?? 0, 'producer')],
    ['Delivered', rate(totalRate(flows?.consumers ?? [])), plural(flows?.consumers.length ?? 0, 'consumer')],
    ['Partitions', count(about.partitions), `${plural(about.replicas, 'replica')}, ${about.durability}`],
  ]);
});

/** @param {Record<string, string>} params */
export const topic = ({ topic: name }) => page({
  title: name,
  trail: [['Topics', link`topics`]],
  actions: [button('Publish', () => publish(name, ns`/topics/${name}`), { kind: 'primary', icon: 'send' }), button('Delete', () => remove(name), { kind: 'danger' })],
}, figures(name), tabs({
  Messages: () => browser(name),
  Subscriptions: () => topicSubscriptions(name),
  Partitions: () => partitions(name),
  Flow: () => flowGraph(name),
  Settings: () => settings(name),
}));
