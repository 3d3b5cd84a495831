import { call, get } from '../lib/api.js';
import { count, seconds } from '../lib/format.js';
import { go, link, ns } from '../lib/router.js';
import { ask } from '../ui/dialog.js';
import { listing } from '../ui/listing.js';
import { badge, button, commandHere, empty, page } from '../ui/parts.js';
import { named } from '../ui/table.js';
import { termsFields, termsFrom } from './terms.js';
import { topicFields, topicFrom } from './topics.js';

const create = () => ask({
  title: 'Create a queue',
  fields: [...topicFields(), ...termsFields()],
  verb: 'Create',
  async run(values) {
    const topic = topicFrom(values);
    await call('POST', ns`/queues`, {}, { ...topic, ...termsFrom(values) });
    go(link`queues/${topic.name}`);
    return `Created ${topic.name}.`;
  },
});

/**
 * @param {string} prefix
 * @param {{after: string, limit: number}} which
 */
async function load(prefix, which) {
  /** @type {Api.QueuePage} */
  const { queues: rows, next } = await get(ns`/queues`, { prefix, ...which });
  return { rows, next };
}

export const queues = () => page({ title: 'Queues', actions: button('Create queue', create, { kind: 'primary', icon: 'plus' }) }, listing({
  label: 'Search by the start of a name',
  load,
  columns: [
    ['Name', ({ queue = '', paused }) => [named(queue, link`queues/${queue}`), ' ', paused && badge('paused', 'warn')], 'fill'],
    ['Type', (q) => q.type, 'minor'],
    ['Consumers', (q) => q.consumers.length, 'number minor'],
    ['Backlog', (q) => count(q.backlog), 'number'],
    ['Leased', (q) => count(q.leased), 'number minor'],
    ['Delayed', (q) => count(q.delayed), 'number minor'],
    ['Oldest', (q) => (q.backlog ? seconds(q.lagSeconds) : '–'), 'number'],
  ],
  none: () => empty('No queues yet', 'A queue gives each message to one worker, until it is acknowledged.', commandHere('millrace queue create jobs')),
}));
