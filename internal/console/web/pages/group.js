// A Kafka consumer group.

import { call, get } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { compact, count, plural, seconds } from '../lib/format.js';
import { go, link, ns } from '../lib/router.js';
import { chart } from '../ui/chart.js';
import { ask } from '../ui/dialog.js';
import { live } from '../ui/live.js';
import { badge, button, card, empty, page, stats } from '../ui/parts.js';
import { named, table } from '../ui/table.js';
import { seek } from './seek.js';
import { stateBadge } from './subscriptions.js';

/** @param {Api.SubscriptionDetail} g */
const remove = ({ name, partitions }) => ask({
  title: `Delete ${name}`,
  preview: () => call('DELETE', ns`/subscriptions/${name}`, { dryRun: true })
    .then(() => `The group would forget its place in ${plural(partitions.length, 'partition')}. No message would be deleted.`),
  verb: 'Delete',
  danger: true,
  async run() {
    await call('DELETE', ns`/subscriptions/${name}`);
    go(link`subscriptions`);
    return `Deleted ${name}.`;
  },
});

/** @param {Api.SubscriptionDetail} g */
function positions({ partitions, members }) {
  const clients = new Map(members.map((m) => [m.id, m.clientId]));
  return card('Partitions', table(partitions, [
    ['Topic', (p) => [named(p.topic, link`topics/${p.topic}?start=offset&partition=${p.partition}&offset=${Math.max(p.committed, p.start, 0)}`), ' ', p.error && badge(p.error, 'bad')], 'key'],
    ['Partition', (p) => p.partition, 'number'],
    ['Read by', (p) => clients.get(p.member ?? '') ?? '–', 'fill minor'],
    ['Committed', (p) => count(p.committed), 'number minor'],
    ['End', (p) => count(p.end), 'number minor'],
    ['Lag', (p) => count(p.lag), 'number'],
    ['Oldest', (p) => (p.lag ? seconds(p.lagSeconds) : '–'), 'number minor'],
  ], empty('No offsets yet', 'The group has committed nothing.')));
}

/** @param {Api.SubscriptionDetail} g */
const members = (g) => card('Members', table(g.members, [
  ['Client', (m) => m.clientId, 'key'],
  ['Host', (m) => m.host, 'mono'],
  ['Member', (m) => m.instanceId ?? m.id, 'mono fill minor'],
  ['Partitions', (m) => Object.values(m.assignment ?? {}).flat().length, 'number'],
], empty('No members', 'With none, the group can be moved or deleted.')));

/** @param {Record<string, string>} params */
export function group({ name }) {
  const route = ns`/subscriptions/${name}`;
  const lag = chart('Lag', { names: ['Messages behind'], format: compact, least: 10 });
  const actions = h('div', 'actions');
  const below = h('div', 'stack');
  const figures = live(async () => {
    /** @type {Api.SubscriptionDetail} */
    const g = await get(route);
    lag.add(g.lag);
    update(actions, button('Seek', () => seek(name, route, g.topics)), button('Delete', () => remove(g), { kind: 'danger' }));
    update(below, positions(g), members(g));
    return stats([
      ['State', stateBadge(g), `generation ${g.generation}`],
      ['Lag', count(g.lag), g.partial ? 'or more: a partition did not answer' : 'messages'],
      ['Oldest unread', g.lag ? seconds(g.lagSeconds) : '–'],
      ['Members', g.memberCount, [g.groupProtocol, g.protocol].filter(Boolean).join(', ')],
    ]);
  }, 2000);
  return page({ title: name, trail: [['Subscriptions', link`subscriptions`]], actions }, figures, lag.element, below);
}
