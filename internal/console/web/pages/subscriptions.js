// Lists of Kafka groups and subscriptions.

import { call, get } from '../lib/api.js';
import { count, seconds } from '../lib/format.js';
import { go, link, ns } from '../lib/router.js';
import { ask } from '../ui/dialog.js';
import { input, row, select } from '../ui/fields.js';
import { listing } from '../ui/listing.js';
import { live } from '../ui/live.js';
import { badge, button, card, commandHere, empty, notice, page } from '../ui/parts.js';
import { named, table } from '../ui/table.js';
import { termsFields, termsFrom } from './terms.js';

/**
 * What a subscription is called, and the address of its page. One with no topic is a Kafka group.
 * @param {{name: string, topic?: string}} subscription
 */
export function identify({ name, topic }) {
  if (!topic) return { label: name, href: link`subscriptions/${name}` };
  const queue = name === 'queue' && topic.startsWith('queue.') && topic.slice('queue.'.length);
  const label = name === 'queue' ? topic : name; // as for the queue that holds dead letters
  return queue ? { label: queue, href: link`queues/${queue}` } : { label, href: link`subscriptions/${topic}/${name}` };
}

/** @param {Api.Subscription} s */
export const subscriptionLink = (s) => named(identify(s).label, identify(s).href);

/** @param {{state: string}} subscription */
export function stateBadge({ state }) {
  const word = state.replace(/(?<=.)[A-Z]/g, ' $&').toLowerCase();
  return badge(word, /** @type {const} */ ({ active: 'good', stable: 'good', idle: '', empty: '', paused: 'warn' })[word] ?? 'info');
}

/** @type {import('../ui/table.js').Column<Api.Subscription>[]} */
const columns = [
  ['Name', subscriptionLink, 'key'],
  ['Topics', (s) => s.topics.join(', '), 'fill minor'],
  ['Type', (s) => (s.topic ? s.type : 'Kafka group'), 'minor'],
  ['State', stateBadge],
  ['Consumers', (s) => s.memberCount, 'number minor'],
  ['Lag', (s) => [s.partial && 'at least ', count(s.lag)], 'number'],
  ['Oldest', (s) => (s.lag ? seconds(s.lagSeconds) : '–'), 'number minor'],
];

/** @param {string} [topic] */
const create = (topic) => ask({
  title: 'Create a subscription',
  about: 'It gives the topic’s messages to workers, who acknowledge each one. A Kafka group needs no creating.',
  fields: [
    row(input('Name', 'name', { required: true }), input('Topic', 'topic', { required: true, value: topic })),
    row(select('Start from', 'from', { start: 'The oldest message', end: 'New messages' }), input('Selector', 'selector', { placeholder: 'all messages' })),
    ...termsFields(),
  ],
  verb: 'Create',
  async run(values) {
    const made = { name: values.name.trim(), topic: values.topic.trim() };
    await call('POST', ns`/topics/${made.topic}/subscriptions`, {}, { name: made.name, from: values.from, selector: values.selector, ...termsFrom(values) });
    go(identify(made).href);
    return `Created ${made.name}.`;
  },
});

/**
 * @param {string} prefix
 * @param {{after: string, limit: number}} which
 */
async function load(prefix, which) {
  /** @type {Api.SubscriptionPage} */
  const { subscriptions: rows, next } = await get(ns`/subscriptions`, { prefix, ...which });
  return { rows, next };
}

export const subscriptions = () => page({
  title: 'Subscriptions',
  about: 'Kafka consumer groups, and the subscriptions that lease messages to workers.',
  actions: button('Create subscription', () => create(), { kind: 'primary', icon: 'plus' }),
}, listing({
  label: 'Search by the start of a name',
  load,
  columns,
  none: () => empty('No subscriptions yet', 'A Kafka group appears when its first consumer joins.', commandHere('millrace sub create workers --topic greetings')),
}));

/** @param {string} topic */
export const topicSubscriptions = (topic) => live(async () => {
  /** @type {Api.SubscriptionPage} */
  const found = await get(ns`/subscriptions`, { topic });
  return [
    found.next && notice('warn', 'There are more, which the Subscriptions page lists.'),
    card('Subscriptions and groups', table(found.subscriptions, columns, empty('Nobody subscribes to this topic', 'A Kafka group appears when its first consumer joins.')),
      button('Create subscription', () => create(topic), { kind: 'small', icon: 'plus' })),
  ];
});
