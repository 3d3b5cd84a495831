// What the doctor finds: each problem with its cause, its evidence and what to do next.

import { get, getIfAllowed, path, queryString } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capital, plural, time } from '../lib/format.js';
import { choice, remember } from '../lib/router.js';
import { form, select } from '../ui/fields.js';
import { live } from '../ui/live.js';
import { badge, card, command, empty, notice, page } from '../ui/parts.js';
import { standingNotice } from './cluster.js';

/** An examination asks every partition, and watches those who are behind for some seconds. */
const everyMillis = 30_000;

/**
 * The page on which a problem can be dealt with.
 * @param {Api.Problem} problem
 */
function placeOf({ kind, namespace, topic, group, subscription }) {
  const query = queryString({ ns: namespace, tab: kind === 'dead-letters' && 'dead-letters' });
  if (group) return path`#/subscriptions/${group}` + query;
  if (subscription === 'queue' && topic?.startsWith('queue.')) return path`#/queues/${topic.slice('queue.'.length)}` + query;
  if (subscription && topic) return path`#/subscriptions/${topic}/${subscription}` + query;
  if (topic) return path`#/topics/${topic}` + query;
  return namespace ? undefined : '#/cluster';
}

/** @param {Api.Problem} problem */
function finding(problem) {
  const { severity, summary, cause, evidence, next } = problem;
  const [tone, href] = [/** @type {'bad' | 'warn'} */ (severity === 'critical' ? 'bad' : 'warn'), placeOf(problem)];
  const steps = next.map((step) => h('li', '', h('p', '', step.advice, ' ', step.destructive && badge('destructive', 'bad')), step.command && command(step.command)));
  return h('article', 'card finding',
    h('header', '', badge(severity, tone), h('h2', '', summary), href && h('a', { class: 'button small', href }, 'Open')),
    h('dl', 'facts',
      h('dt', '', 'Cause'), h('dd', '', cause),
      evidence.length > 0 && [h('dt', '', 'Evidence'), h('dd', '', h('ul', '', evidence.map((line) => h('li', '', line))))],
      steps.length > 0 && [h('dt', '', 'Next'), h('dd', '', h('ul', 'steps', steps))]));
}

/** @param {Api.Diagnosis} diagnosis */
function report({ findings, examined, notExamined }) {
  const { nodes, topics, groups, subscriptions, transactions } = examined;
  const counts = Object.entries({ node: nodes, topic: topics, group: groups, subscription: subscriptions, transaction: transactions }).map(([noun, n]) => plural(n, noun));
  const covered = `Examined ${new Intl.ListFormat('en').format(counts)} at ${time(Date.now()).slice(11, 19)}.`;
  return [
    ...(findings.length > 0 ? [...findings.map(finding), h('p', 'muted', covered)] : [card('', empty('Nothing was found wrong', covered, undefined, 'good'))]),
    ...notExamined.map((why) => notice('info', capital(why))),
  ];
}

const diagnose = async () => report(await get('/doctor', { behind: choice('behind') }));

export function health() {
  const shown = h('div', '');
  const examine = () => shown.replaceChildren(live(diagnose, everyMillis, 'Examining. Whoever is behind is watched for a few seconds.'));
  const controls = form('toolbar plain', ({ behind }) => {
    remember({ behind });
    examine();
  },
  select('Report waits above', 'behind', { '5s': '5 seconds', '': 'A minute', '10m': '10 minutes', '1h': 'An hour' }, { value: choice('behind') }),
  h('button', 'button', 'Examine'));
  examine();
  const cluster = live(async () => {
    /** @type {Api.Status | undefined} */
    const status = await getIfAllowed('/status');
    return status && standingNotice(status, h('a', { href: '#/cluster' }, 'See the nodes'));
  });
  return page({ title: 'Health', about: 'What is wrong in all that you may see, why, and what to do about it.', actions: controls }, h('div', 'stack', cluster, shown));
}
