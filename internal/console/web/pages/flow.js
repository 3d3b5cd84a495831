// Who publishes to each topic, and who reads it.

import { get, getIfAllowed } from '../lib/api.js';
import { compact, count, rate } from '../lib/format.js';
import { link, ns } from '../lib/router.js';
import { graph } from '../ui/graph.js';
import { live } from '../ui/live.js';
import { card, commandHere, empty, notice, page } from '../ui/parts.js';
import { totalRate } from '../ui/traffic.js';
import { identify } from './subscriptions.js';

/** @import { Box, Line } from '../ui/graph.js' */

const maxLines = 80;
const maxGroupsAsked = 20;

/**
 * A Kafka fetch does not name its group, so a flow is matched to one by its client and topic.
 * @param {Api.Subscription[]} subscriptions
 * @returns {Promise<(flow: Api.Flow) => Api.Subscription | undefined>}
 */
async function matcher(subscriptions) {
  const active = subscriptions.filter((s) => !s.topic && s.memberCount > 0).slice(0, maxGroupsAsked);
  /** @type {(Api.SubscriptionDetail | undefined)[]} */
  const details = await Promise.all(active.map((g) => get(ns`/subscriptions/${g.name}`).catch(() => undefined)));
  return ({ subscription, topic, client, host }) => {
    if (subscription) return subscriptions.find((s) => s.name === subscription && s.topic === topic);
    const groups = active.filter((_, i) => details[i]?.members.some((m) => m.clientId === client && m.host.includes(host) && Object.hasOwn(m.assignment ?? {}, topic)));
    return groups.length === 1 ? groups[0] : undefined;
  };
}

/**
 * @param {Api.Flows} flows
 * @param {Api.Subscription[]} subscriptions
 * @param {(flow: Api.Flow) => Api.Subscription | undefined} subscriptionOf
 * @param {string} [only] is the one topic to show
 * @returns {Line[]}
 */
function linesOf({ producers, consumers }, subscriptions, subscriptionOf, only) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  /** @type {{from: Box, to: Box, flows: Api.Flow[]}[]} */
  const joins = [];
  const once = (/** @type {unknown[]} */ key, /** @type {Box} */ box) => boxes.get(JSON.stringify(key)) ?? (boxes.set(JSON.stringify(key), box), box);

  /** @param {string} name */
  function topic(name) {
    const [published, delivered] = [producers, consumers].map((flows) => rate(totalRate(flows.filter((f) => f.topic === name))));
    return once([name], { column: 1, label: name || 'Other topics', note: `${published} in · ${delivered} out`, href: name ? link`topics/${name}` : undefined });
  }
  /**
   * @param {number} column
   * @param {Api.Flow} flow
   */
  function client(column, { client: name, user, protocol }) {
    const same = (column === 0 ? producers : consumers).filter((f) => f.client === name && f.user === user && f.protocol === protocol);
    const hosts = new Set(same.map((f) => f.host));
    const note = [rate(totalRate(same)), protocol, user, hosts.size > 1 ? `${hosts.size} hosts` : same[0].host].filter(Boolean).join(' · ');
    return once([column, name, user, protocol], { column, label: name || (protocol ? 'Unnamed client' : 'Other clients'), note });
  }
  /** @param {Api.Subscription} s */
  const reader = (s) => once([s.name, s.topic], { column: 2, ...identify(s), note: `${s.topic ? s.type : 'Kafka group'} · ${s.state.toLowerCase()} · lag ${compact(s.lag)}` });
  /**
   * @param {Box} from
   * @param {Box} to
   * @param {Api.Flow[]} flows
   */
  function join(from, to, ...flows) {
    const known = joins.find((j) => j.from === from && j.to === to);
    if (known) known.flows.push(...flows);
    else joins.push({ from, to, flows });
  }

  for (const flow of producers) join(client(0, flow), topic(flow.topic), flow);
  for (const flow of consumers) {
    const s = subscriptionOf(flow);
    join(topic(flow.topic), s ? reader(s) : client(2, flow), flow);
  }
  for (const s of subscriptions) for (const name of only ? [only] : s.topics.slice(0, maxLines)) join(topic(name), reader(s));
  return joins.map(({ from, to, flows }) => ({ from, to, weight: totalRate(flows), label: rate(totalRate(flows)) })).toSorted((a, b) => b.weight - a.weight);
}

/** @param {string} [topic] */
export const flowGraph = (topic) => live(async () => {
  /** @type {[Api.Flows, Api.SubscriptionPage | undefined]} */
  const [flows, listed] = await Promise.all([get(ns`/flows`, { topic }), getIfAllowed(ns`/subscriptions`, { topic, limit: 200 })]);
  const subscriptions = listed?.subscriptions ?? [];
  const lines = linesOf(flows, subscriptions, await matcher(subscriptions), topic);
  if (lines.length === 0) return card('', empty('Nothing is flowing', 'Producers and consumers appear here within seconds of their first message.', commandHere(`echo hello | millrace produce ${topic ?? 'greetings'}`)));
  return [
    card('', graph(['Producers', 'Topics', 'Consumers'], lines.slice(0, maxLines))),
    lines.length > maxLines && notice('info', `These are the busiest ${maxLines} of ${count(lines.length)} flows. Each topic’s page has its own.`),
    flows.partial && notice('warn', 'A node did not answer, so its clients are missing.'),
  ];
});

export const flow = () => page({ title: 'Flow', about: 'Who publishes to each topic and who reads it, on all nodes. A wider line carries more messages.' }, flowGraph());
