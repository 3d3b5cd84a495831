// One message's life: what each subscription and group has done with it.

import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capital, time } from '../lib/format.js';
import { link, ns } from '../lib/router.js';
import { live } from './live.js';
import { badge, notice } from './parts.js';
import { table } from './table.js';

/** @type {Record<string, import('./parts.js').Tone>} */
const tones = { acknowledged: 'good', leased: 'info', 'in-transaction': 'info', waiting: 'warn', delayed: 'warn', dead: 'bad' };

/** @param {Api.Fate} fate */
function detail({ reason, consumer, client, host, until, deadLetter: letter }) {
  const text = [reason, [client ?? consumer, host].filter(Boolean).join(' at '), until && `until ${time(until).slice(0, 19)}`].filter(Boolean).join('; ');
  return [text, letter && [' ', h('a', { href: link`topics/${letter.topic}?start=offset&partition=${letter.partition}&offset=${letter.offset}` }, 'See the dead letter')]].flat();
}

/**
 * @param {string} topic
 * @param {{partition: number, offset: number}} place
 */
export const life = (topic, { partition, offset }) => h('section', 'payload life', h('header', '', h('h3', '', 'Where it stands')), live(async () => {
  /** @type {Api.Trace} */
  const trace = await get(ns`/topics/${topic}/messages/${partition}/${offset}/trace`);
  return [
    trace.state !== 'stored' && notice('warn', `The message is ${trace.state}.`),
    trace.incomplete && notice('warn', capital(trace.incomplete)),
    table(trace.subscriptions, [
      ['Subscription', (f) => h('span', 'name', f.name), 'key'],
      ['State', (f) => badge(f.state, tones[f.state])],
      ['Deliveries', (f) => f.deliveries ?? '–', 'number minor'],
      ['Detail', detail, 'long'],
    ], h('p', 'muted', 'No subscription or group reads this topic.')),
    trace.traceId && h('p', '', h('span', 'muted', 'Trace id '), h('code', '', trace.traceId)),
  ];
}, 5000));
