// A topic's settings.

import { call, get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, seconds } from '../lib/format.js';
import { ns } from '../lib/router.js';
import { ask } from '../ui/dialog.js';
import { input } from '../ui/fields.js';
import { live } from '../ui/live.js';
import { badge, button, card } from '../ui/parts.js';
import { table } from '../ui/table.js';

/**
 * A value, and what it comes to if it is a time or a size.
 * @param {{name: string, value: string}} setting
 */
function meaning({ name, value }) {
  const n = Number(value);
  const format = { ms: () => seconds(n / 1000), bytes: () => bytes(n) }[name.split('.').at(-1) ?? ''];
  return [h('span', 'mono', value), ' ', format && n !== 0 && badge(n < 0 || n >= 2 ** 62 ? 'no limit' : format())];
}

/**
 * @param {string} topic
 * @param {Api.Setting} setting
 */
function change(topic, { name, value: now }) {
  /**
   * @param {string} value
   * @param {boolean} dryRun
   * @returns {Promise<Api.AlteredTopic>}
   */
  const alter = (value, dryRun) => call('PATCH', ns`/topics/${topic}`, { dryRun }, value ? { set: { [name]: value } } : { unset: [name] });
  ask({
    title: `Change ${name}`,
    fields: [input('Value', 'value', { value: now, hint: 'Leave it empty for the default.' })],
    async preview({ value }) {
      const { before, after } = await alter(value.trim(), true);
      const both = [before, after].map((t) => meaning(t.settings?.find((s) => s.name === name) ?? { name, value: '' }));
      return [table([both], [['Now', (b) => b[0]], ['Would be', (b) => b[1]]]), /^(retention|cleanup|backlog)\./.test(name) && h('p', '', 'Messages that it no longer keeps are deleted, and changing it back does not restore them.')];
    },
    verb: 'Change',
    run: ({ value }) => alter(value.trim(), false).then(() => `Changed ${name}.`),
  });
}

/** @param {string} topic */
export const settings = (topic) => live(async () => {
  /** @type {Api.Topic} */
  const { settings: all = [] } = await get(ns`/topics/${topic}`);
  return card('', table(all.filter((s) => s.set || !s.noEffect), [
    ['Setting', (s) => [h('span', 'mono', s.name), ' ', s.set && badge('set', 'info'), s.noEffect && badge('no effect')], 'wrap'],
    ['Value', meaning, 'long'],
    ['', (s) => button('Change', () => change(topic, s), { kind: 'small opens' }), 'buttons'],
  ]));
}, 10_000);
