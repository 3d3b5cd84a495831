// Moving a subscription or a group.

import { call } from '../lib/api.js';
import { count, time } from '../lib/format.js';
import { ask } from '../ui/dialog.js';
import { input, items, optionalNumber, optionalTime, row, select, when } from '../ui/fields.js';
import { table } from '../ui/table.js';

/** @import { Values } from '../ui/fields.js' */

/**
 * @param {string} label
 * @param {Record<string, string>} places
 */
export const placeFields = (label, places) => [
  row(
    select(label, 'to', places),
    when('to', 'time', input('Time', 'time', { type: 'datetime-local', step: 1, required: true, value: time(Date.now() - 3_600_000).slice(0, 19) })),
    when('to', 'offset', input('Offset', 'offset', { type: 'number', min: 0, required: true }))),
  input('Partitions', 'partitions', { placeholder: 'all', pattern: String.raw`\s*\d+(\s*,\s*\d+)*\s*`, hint: 'Numbers, with commas between them.' }),
];

/** @param {Values} values */
export const placeFrom = (values) => ({
  to: values.to,
  offset: optionalNumber(values.offset),
  time: optionalTime(values.time),
  partitions: values.partitions ? items(values.partitions).map(Number) : undefined,
});

/** @param {Api.Move} move */
function effect({ before, after }) {
  if (before < 0) return 'starts here';
  if (before === after) return 'stays';
  return after < before ? `reads ${count(before - after)} again` : `skips ${count(after - before)}`;
}

/**
 * @param {string} name
 * @param {string} route is the subscription's or the group's
 * @param {string[]} [topics] are a group's, to choose among
 */
export function seek(name, route, topics = []) {
  /**
   * @param {Values} values
   * @param {boolean} dryRun
   * @returns {Promise<{moves: Api.Move[]}>}
   */
  const move = (values, dryRun) => call('POST', `${route}/seek`, { dryRun }, { ...placeFrom(values), topics: values.topic ? [values.topic] : undefined });
  ask({
    title: `Seek ${name}`,
    fields: [
      ...placeFields('Move to', { start: 'The start', end: 'The end', time: 'A time', offset: 'An offset' }),
      topics.length > 1 && select('Topic', 'topic', Object.fromEntries([['', 'All'], ...topics.map((t) => [t, t])]), { value: '' }),
    ],
    preview: async (values) => table((await move(values, true)).moves, [
      ['Partition', (m) => `${m.topic} ${m.partition}`, 'wrap'],
      ['Now at', (m) => count(m.before), 'number'],
      ['Would be at', (m) => count(m.after), 'number'],
      ['Effect', effect],
    ], 'There is nothing to move.'),
    verb: 'Seek',
    danger: true,
    run: (values) => move(values, false).then(() => `Moved ${name}.`),
  });
}
