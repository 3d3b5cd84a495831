// Tenants and their namespaces.

import { call, get, path, queryString } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { user } from '../lib/session.js';
import { ask } from '../ui/dialog.js';
import { input, pairs, textarea } from '../ui/fields.js';
import { listing } from '../ui/listing.js';
import { badge, button, empty, page, tabs } from '../ui/parts.js';
import { named, table } from '../ui/table.js';

/** @typedef {'tenant' | 'namespace'} Kind */

/** @param {string} name is a tenant's, or tenant/namespace */
function routeOf(name) {
  const [tenant, namespace] = name.split('/');
  return namespace ? path`/namespaces/${tenant}/${namespace}` : path`/tenants/${tenant}`;
}

/** @param {Record<string, string>} [policy] */
const lines = (policy = {}) => Object.entries(policy).map(([name, value]) => `${name}=${value}`);

/** @param {Record<string, string>} [now] */
const policyField = (now) => textarea('Policy', 'policy', {
  value: lines(now).join('\n'), placeholder: 'retention.ms=86400000', hint: 'The settings that its topics have unless they set their own. One name=value on each line.',
});

/** @param {Kind} kind */
const create = (kind) => ask({
  title: `Create a ${kind}`,
  fields: [
    input('Name', 'name', kind === 'tenant'
      ? { required: true, hint: 'It gets a namespace called default.' }
      : { required: true, value: user()?.tenant && `${user()?.tenant}/`, hint: 'In full, as in acme/staging.' }),
    policyField(),
  ],
  verb: 'Create',
  run: ({ name, policy }) => call('POST', `/${kind}s`, {}, { name: name.trim(), policy: Object.fromEntries(pairs(policy)) }).then((made) => `Created ${made.name}.`),
});

/** @param {Api.Tenant} scope */
function changePolicy({ name, policy: now = {} }) {
  /**
   * @param {string} text
   * @param {boolean} dryRun
   * @returns {Promise<Api.AlteredPolicy>}
   */
  function alter(text, dryRun) {
    const set = Object.fromEntries(pairs(text));
    return call('PATCH', routeOf(name), { dryRun }, { set, unset: Object.keys(now).filter((setting) => !Object.hasOwn(set, setting)) });
  }
  ask({
    title: `Change the policy of ${name}`,
    fields: [policyField(now)],
    async preview({ policy }) {
      const { before = {}, after = {} } = await alter(policy, true);
      const changed = Object.keys({ ...before, ...after }).filter((setting) => before[setting] !== after[setting]);
      return [
        table(changed, [['Setting', (s) => s, 'mono'], ['Now', (s) => before[s] ?? 'not set'], ['Would be', (s) => after[s] ?? 'not set']], 'Nothing would change.'),
        changed.length > 0 && h('p', '', 'This applies to existing topics too. Messages that they no longer keep are deleted.'),
      ];
    },
    verb: 'Change',
    run: ({ policy }) => alter(policy, false).then(() => `Changed the policy of ${name}.`),
  });
}

/** @param {Api.Tenant} scope */
const remove = ({ name }) => ask({
  title: `Delete ${name}`,
  async preview() {
    /** @type {Api.Contents} */
    const held = await call('DELETE', routeOf(name), { force: true, dryRun: true });
    const counts = { namespace: name.includes('/') ? 0 : held.namespaces, topic: held.topics, user: held.users, role: held.roles, rule: held.acls, quota: held.quotas };
    const parts = Object.entries(counts).filter(([, n]) => n > 0).map(([noun, n]) => plural(n, noun));
    return `It would be deleted with ${new Intl.ListFormat('en').format([...parts, 'its groups and messages'])}. This cannot be undone.`;
  },
  typed: name,
  verb: 'Delete',
  danger: true,
  run: () => call('DELETE', routeOf(name), { force: true }).then(() => `Deleted ${name}.`),
});

/** @param {Api.Tenant} scope */
const address = ({ name }) => (name.includes('/') ? `#/topics${queryString({ ns: name })}` : `#/tenants${queryString({ tab: 'namespaces', q: `${name}/` })}`);

/** @param {Kind} kind */
const list = (kind) => listing({
  label: 'Search by the start of a name',
  async load(prefix, which) {
    /** @type {Api.TenantPage | Api.NamespacePage} */
    const found = await get(`/${kind}s`, { prefix, ...which });
    return { rows: 'tenants' in found ? found.tenants : found.namespaces, next: found.next };
  },
  columns: [
    ['Name', (s) => [named(s.name, address(s)), ' ', s.deleting && badge('partly deleted', 'warn')], 'fill'],
    ['Topics', (s) => count(s.topics ?? -1), 'number'],
    ['Policy', (s) => lines(s.policy).join(', ') || '–', 'mono key minor'],
    ['', (s) => [button('Policy', () => changePolicy(s), { kind: 'small' }), button('Delete', () => remove(s), { kind: 'small danger' })], 'buttons'],
  ],
  none: () => empty(`No ${kind}s`, 'There is none that you may see.'),
});

export const tenants = () => page({
  title: 'Tenants',
  about: 'A tenant has its own users, and namespaces that hold its topics and groups.',
  actions: [
    button('Create namespace', () => create('namespace'), { icon: 'plus' }),
    !user()?.tenant && button('Create tenant', () => create('tenant'), { kind: 'primary', icon: 'plus' }),
  ],
}, tabs({ Tenants: () => list('tenant'), Namespaces: () => list('namespace') }));
