import { call, get, getIfAllowed } from '../lib/api.js';
import { bytes, count, rate } from '../lib/format.js';
import { go, link, ns } from '../lib/router.js';
import { ask } from '../ui/dialog.js';
import { input, optionalNumber, pairs, row, textarea } from '../ui/fields.js';
import { listing } from '../ui/listing.js';
import { badge, button, commandHere, empty, page } from '../ui/parts.js';
import { named } from '../ui/table.js';
import { totalRate } from '../ui/traffic.js';

/** A wider topic's size is left to its own page, since it costs a question to each partition. */
const maxPartitionsSized = 128;

/**
 * Adds up partitions, or gives -1 if any did not answer.
 * @param {Api.Partition[] | undefined} partitions
 */
export function extent(partitions) {
  if (!partitions || partitions.some((p) => p.error)) return { messages: -1, bytes: -1 };
  return { messages: partitions.reduce((sum, p) => sum + p.end - p.start, 0), bytes: partitions.reduce((sum, p) => sum + p.bytes, 0) };
}

/** These are for a new topic or queue. */
export const topicFields = () => [
  input('Name', 'name', { required: true, hint: 'Letters, digits, and . _ -' }),
  row(input('Partitions', 'partitions', { type: 'number', min: 1, placeholder: 'default' }), input('Replicas', 'replicas', { type: 'number', min: 1, placeholder: 'default' })),
  textarea('Settings', 'settings', { rows: 2, placeholder: 'retention.ms=86400000', hint: 'One name=value on each line.' }),
];

/** @param {import('../ui/fields.js').Values} values */
export const topicFrom = ({ name, partitions, replicas, settings }) => ({
  name: name.trim(), partitions: optionalNumber(partitions), replicas: optionalNumber(replicas), settings: Object.fromEntries(pairs(settings)),
});

const create = () => ask({
  title: 'Create a topic',
  fields: topicFields(),
  verb: 'Create',
  async run(values) {
    /** @type {Api.Topic} */
    const { name } = await call('POST', ns`/topics`, {}, topicFrom(values));
    go(link`topics/${name}`);
    return `Created ${name}.`;
  },
});

/**
 * @param {string} search
 * @param {{after: string, limit: number}} which
 */
async function load(search, which) {
  /** @type {[Api.TopicPage, Api.Flows | undefined]} */
  const [found, flows] = await Promise.all([get(ns`/topics`, { contains: search, ...which }), getIfAllowed(ns`/flows`)]);
  const rows = await Promise.all(found.topics.map(async (topic) => {
    /** @type {Api.PartitionList | undefined} */
    const list = topic.partitions > maxPartitionsSized ? undefined : await get(ns`/topics/${topic.name}/partitions`).catch(() => undefined);
    const [published, delivered] = [flows?.producers, flows?.consumers].map((all) => totalRate(all?.filter((f) => f.topic === topic.name) ?? []));
    return { topic, size: extent(list?.partitions), published, delivered };
  }));
  return { rows, next: found.next, total: search ? undefined : found.total };
}

export const topics = () => page({ title: 'Topics', actions: button('Create topic', create, { kind: 'primary', icon: 'plus' }) }, listing({
  label: 'Search topics',
  load,
  columns: [
    ['Name', ({ topic }) => [named(topic.name, link`topics/${topic.name}`), ' ', topic.durability !== 'sync' && badge(topic.durability, 'warn')], 'fill'],
    ['Partitions', (r) => count(r.topic.partitions), 'number minor'],
    ['Replicas', (r) => r.topic.replicas, 'number minor'],
    ['Messages', (r) => count(r.size.messages), 'number'],
    ['Size', (r) => bytes(r.size.bytes), 'number minor'],
    ['In', (r) => (r.published ? rate(r.published) : '–'), 'number'],
    ['Out', (r) => (r.delivered ? rate(r.delivered) : '–'), 'number minor'],
  ],
  none: () => empty('No topics yet', 'Create one here, or publish to it from any Kafka client or a terminal.', commandHere('echo hello | millrace produce greetings')),
}));
