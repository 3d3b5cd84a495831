import { call, get, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { byteRate, bytes, count, plural, rate } from '../lib/format.js';
import { ask } from '../ui/dialog.js';
import { input, row, select } from '../ui/fields.js';
import { listing } from '../ui/listing.js';
import { badge, button, empty, page } from '../ui/parts.js';

/** @type {Record<string, [label: string, format: (n: number) => string]>} */
const resources = {
  bytesIn: ['Bytes in', byteRate],
  bytesOut: ['Bytes out', byteRate],
  messagesIn: ['Messages in', rate],
  messagesOut: ['Messages out', rate],
  storage: ['Storage', bytes],
  topics: ['Topics', count],
  partitions: ['Partitions', count],
  connections: ['Connections', count],
};

/** @type {Record<string, number>} */
const units = { '': 1, b: 1, kib: 2 ** 10, mib: 2 ** 20, gib: 2 ** 30, tib: 2 ** 40, kb: 1e3, mb: 1e6, gb: 1e9, tb: 1e12 };

/** @param {string} text is as in 500 or 2.5 GiB */
function amount(text) {
  const [, figure, unit = '?'] = /^\s*(\d+(?:\.\d+)?)\s*([a-z]*)\s*$/.exec(text.toLowerCase()) ?? [];
  if (!Object.hasOwn(units, unit)) throw new Error(`“${text}” is not an amount such as 500 or 2 GiB.`);
  return Math.round(Number(figure) * units[unit]);
}

/** @param {Api.Quota} quota */
const limited = (quota) => quota.resources.flatMap(({ resource, limit, used }) => (limit === undefined ? [] : [{ resource, limit, used }]));

/** @param {Api.Quota} [now] */
function set(now) {
  const limits = new Map(now && limited(now).map((r) => [r.resource, r.limit]));
  const names = now?.resources.map((r) => r.resource) ?? Object.keys(resources);
  ask({
    title: now ? `Change the quota of ${now.name}` : 'Set a quota',
    about: 'Limits are for the whole cluster, and those on bytes and messages in and out are for each second. A size may have a unit, as in 10 MiB.',
    fields: [
      !now && row(select('For a', 'scope', ['tenant', 'namespace', 'user']), input('Name', 'name', { required: true, placeholder: 'in full, as in acme/prod' })),
      row(...names.map((name) => input(resources[name][0], name, { value: limits.get(name), placeholder: 'no limit' }))),
    ],
    verb: 'Set',
    async run(values) {
      const { scope, name } = now ?? values;
      const given = names.filter((resource) => values[resource].trim());
      const change = { set: Object.fromEntries(given.map((r) => [r, amount(values[r])])), unset: [...limits.keys()].filter((r) => !given.includes(r)) };
      await call('PATCH', path`/quotas/${scope}/${name.trim()}`, {}, change);
      return `Set the quota of ${name}.`;
    },
  });
}

/** @param {Api.Quota} quota */
const remove = (quota) => ask({
  title: `Remove the quota of ${quota.name}`,
  about: `Its ${plural(limited(quota).length, 'limit')} will be lifted.`,
  verb: 'Remove',
  danger: true,
  run: () => call('DELETE', path`/quotas/${quota.scope}/${quota.name}`).then(() => `Removed the quota of ${quota.name}.`),
});

/** @param {Api.Quota} quota */
const usage = (quota) => limited(quota).map(({ resource, limit, used }) => {
  const [label, format] = resources[resource];
  const meter = h('meter', { value: used, max: limit, high: 0.85 * limit, optimum: 0, 'aria-label': label });
  return h('div', 'usage', h('span', 'muted', label), meter, `${format(used)} of ${format(limit)}`);
});

/**
 * @param {string} prefix
 * @param {{after: string, limit: number}} which
 */
async function load(prefix, which) {
  /** @type {Api.QuotaPage} */
  const { quotas: rows, next } = await get('/quotas', { prefix, ...which });
  return { rows, next };
}

export const quotas = () => page({ title: 'Quotas', about: 'What a tenant, a namespace or a user may use.', actions: button('Set a quota', () => set(), { kind: 'primary', icon: 'plus' }) }, listing({
  label: 'Search, as in tenant/acme',
  load,
  columns: [
    ['For', (q) => [h('span', 'name', q.name), ' ', badge(q.scope)], 'key'],
    ['Use', usage, 'long'],
    ['', (q) => [button('Change', () => set(q), { kind: 'small' }), button('Remove', () => remove(q), { kind: 'small danger' })], 'buttons'],
  ],
  none: () => empty('No quotas', 'Nothing is limited. A quota keeps one tenant or client from crowding out the rest.'),
}));
