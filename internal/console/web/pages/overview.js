import { get, getIfAllowed } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { byteRate, compact, count, rate, seconds } from '../lib/format.js';
import { link, namespace, ns } from '../lib/router.js';
import { chart } from '../ui/chart.js';
import { live } from '../ui/live.js';
import { card, empty, notice, page, stats } from '../ui/parts.js';
import { named, table } from '../ui/table.js';
import { trafficCharts } from '../ui/traffic.js';
import { standingNotice } from './cluster.js';
import { stateBadge, subscriptionLink } from './subscriptions.js';

/** Lag costs a question to every partition, so only so many subscriptions are watched. */
const watched = 200;

export function overview() {
  const charts = trafficCharts();
  const lag = chart('Lag', { names: ['Messages behind'], format: compact, least: 10 });
  const grid = h('div', 'charts', charts.elements, lag.element);

  const figures = live(async () => {
    /** @type {[Api.Traffic | undefined, Api.TopicPage]} */
    const [traffic, topics] = await Promise.all([getIfAllowed(ns`/traffic`), get(ns`/topics`, { limit: 1 })]);
    grid.hidden = !traffic;
    if (!traffic) return card('', empty('Traffic is not shown', 'It needs the right to describe every topic here.', named('See the topics that you may use', link`topics`)));
    charts.show(traffic);
    const now = traffic.samples.at(-1);
    return [
      stats([
        ['Published', rate(now?.published.messagesPerSecond ?? 0), byteRate(now?.published.bytesPerSecond ?? 0)],
        ['Delivered', rate(now?.delivered.messagesPerSecond ?? 0), byteRate(now?.delivered.bytesPerSecond ?? 0)],
        ['Publish latency, p99', now?.latency ? seconds(now.latency.p99Seconds) : '–', now?.latency ? `median ${seconds(now.latency.p50Seconds)}` : 'nothing published'],
        ['Topics', count(topics.total ?? 0), h('a', { href: link`topics` }, 'Browse')],
      ]),
      traffic.partial && notice('warn', 'A node did not answer, so its traffic is missing.'),
    ];
  }, 2000);

  const behind = live(async () => {
    /** @type {Api.SubscriptionPage} */
    const { subscriptions, next } = await get(ns`/subscriptions`, { limit: watched });
    lag.add(subscriptions.reduce((sum, s) => sum + s.lag, 0));
    const worst = subscriptions.filter((s) => s.lag > 0).toSorted((a, b) => b.lagSeconds - a.lagSeconds).slice(0, 5);
    return card(next ? `Furthest behind, of the first ${watched}` : 'Furthest behind', table(worst, [
      ['Subscription', subscriptionLink],
      ['Topics', (s) => s.topics.join(', '), 'fill minor'],
      ['State', stateBadge],
      ['Lag', (s) => count(s.lag), 'number'],
      ['Oldest', (s) => seconds(s.lagSeconds), 'number'],
    ], subscriptions.length > 0 ? empty('Nobody is behind', 'Every subscription has caught up.') : empty('No subscriptions yet', 'Consumer groups, queues and subscriptions appear here when they fall behind.')),
    named('All subscriptions', link`subscriptions`));
  });

  const cluster = live(async () => {
    /** @type {Api.Status | undefined} */
    const status = await getIfAllowed('/status');
    return status && standingNotice(status, h('a', { href: link`cluster` }, `${status.nodes.filter((n) => n.up).length} of ${status.nodes.length} nodes up`));
  });
  return page({ title: 'Overview', about: `What is happening in ${namespace()}.` }, cluster, figures, grid, behind);
}
