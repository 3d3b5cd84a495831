// How a queue or a subscription delivers.

import { call } from '../lib/api.js';
import { link } from '../lib/router.js';
import { ask } from '../ui/dialog.js';
import { input, optionalNumber, row, select } from '../ui/fields.js';
import { button, card, facts } from '../ui/parts.js';
import { named } from '../ui/table.js';

/** @import { Values } from '../ui/fields.js' */

/** @param {Api.Queue} [now] */
const changeable = (now) => row(
  input('Lease', 'lease', { placeholder: '30s', value: now?.lease }),
  input('Most deliveries', 'maxDeliveries', { type: 'number', min: -1, placeholder: '10', value: now?.maxDeliveries }),
  input('Back-off', 'backoff', { placeholder: 'none', value: now?.backoff }));

export const termsFields = () => [select('Type', 'type', ['shared', 'key-shared', 'exclusive', 'failover']), changeable()];

/**
 * A zero asks for the default.
 * @param {Values} values
 */
export const termsFrom = ({ type, lease, maxDeliveries, backoff }) => ({ type, lease: lease.trim() || '0s', maxDeliveries: optionalNumber(maxDeliveries) ?? 0, backoff: backoff.trim() || '0s' });

/**
 * @param {Api.Queue} q
 * @param {string} route
 */
export function terms(q, route) {
  const change = () => ask({
    title: 'Change the terms',
    fields: [changeable(q)],
    verb: 'Change',
    run: (values) => call('PATCH', route, {}, termsFrom(values)).then(() => 'Changed the terms.'),
  });
  return card('Terms', facts([
    ['Topic', named(q.topic, link`topics/${q.topic}`)],
    ['Type', q.type],
    ['Made by the pattern', q.pattern],
    ['Selector', q.selector],
    ['Lease', q.lease],
    ['Most deliveries', q.maxDeliveries === -1 ? 'no limit' : q.maxDeliveries],
    ['Back-off', q.backoff ? `${q.backoff}, up to ${q.maxBackoff}` : 'none'],
    ['Dead letters', q.deadLetterTopic ? `go to ${q.deadLetterTopic}` : 'are dropped'],
    ['Expired messages', q.keepExpired ? 'become dead letters' : 'are dropped'],
    ['Delivery', q.atMostOnce ? 'at most once' : 'at least once'],
    ['Webhook', q.webhook?.url],
  ]), button('Change', change, { kind: 'small' }));
}
