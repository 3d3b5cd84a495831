// Who may do what: rules (ACLs) and roles.

import { call, get, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capital } from '../lib/format.js';
import { namespace } from '../lib/router.js';
import { ask, dialog } from '../ui/dialog.js';
import { form, input, row, select, textarea } from '../ui/fields.js';
import { listing } from '../ui/listing.js';
import { badge, button, empty, explain, notice, page, tabs } from '../ui/parts.js';
import { table } from '../ui/table.js';

/** @import { Values } from '../ui/fields.js' */

const actions = ['read', 'write', 'create', 'delete', 'alter', 'describe', 'describe-configs', 'alter-configs', 'idempotent-write', 'cluster-action'];
const kinds = ['topic', 'group', 'transaction', 'namespace', 'tenant', 'cluster', 'audit'];

/**
 * As in `read topic orders*`.
 * @param {Api.Grant} grant
 */
const wording = ({ action, kind, name = '', prefix }) => `${action} ${kind} ${name}${prefix ? '*' : ''}`.trim();

/** @param {Api.Grant} grant */
const effect = ({ deny }) => (deny ? badge('deny', 'bad') : badge('allow', 'good'));

/**
 * @param {Values} values has a name that ends in * if it is a prefix
 * @returns {Api.Grant}
 */
function grantFrom({ effect: which, action, kind, name }) {
  const prefix = name.length > 1 && name.endsWith('*');
  return { deny: which === 'deny', action, kind, name: prefix ? name.slice(0, -1) : name, prefix };
}

/** @param {string} text has a grant on each line */
const grantsFrom = (text) => text.split('\n').filter((line) => line.trim()).map((line) => {
  const [, which, action, kind, name] = /^(allow|deny)\s+(\S+)\s+(\S+)\s*(.*)$/.exec(line.trim()) ?? [];
  if (!which) throw new Error(`“${line.slice(0, 80)}” is not written as in allow read topic orders.`);
  return grantFrom({ effect: which, action, kind, name });
});

const addRule = () => ask({
  title: 'Add a rule',
  fields: [
    row(select('For a', 'subject', { 'User:': 'User', 'Role:': 'Role' }), input('Called', 'holder', { required: true, placeholder: 'acme/deploy, or * for any user' })),
    row(select('Effect', 'effect', ['allow', 'deny']), select('Action', 'action', [...actions, 'all']), select('On a', 'kind', kinds)),
    input('Name', 'name', { hint: 'Of the topic, group or transaction. End it with * for all that begin so.' }),
    row(input('Within', 'scope', { value: namespace(), placeholder: 'the whole cluster' }), input('From the address', 'host', { placeholder: 'any, or such as 10.0.0.0/8' })),
  ],
  verb: 'Add',
  async run(values) {
    const grant = grantFrom({ ...values, name: values.name.trim() });
    await call('POST', '/acls', {}, { subject: values.subject + values.holder.trim(), scope: values.scope.trim(), host: values.host.trim(), ...grant });
    return 'Added the rule.';
  },
});

/** @param {Api.ACL} rule */
const removeRule = (rule) => ask({
  title: 'Delete the rule',
  preview: () => call('DELETE', path`/acls/${rule.id ?? ''}`, { dryRun: true })
    .then(() => `This rule would no longer ${rule.deny ? 'forbid' : 'allow'} ${rule.subject} to ${wording(rule)}. Open connections are affected at once.`),
  verb: 'Delete',
  danger: true,
  run: () => call('DELETE', path`/acls/${rule.id ?? ''}`).then(() => 'Deleted the rule.'),
});

const rules = () => listing({
  label: 'Only within a tenant or a namespace',
  async load(scope, which) {
    /** @type {Api.ACLPage} */
    const { acls: rows, next } = await get('/acls', { scope, ...which });
    return { rows, next };
  },
  columns: [
    ['Who', (a) => h('span', 'name', a.subject), 'key'],
    ['Effect', effect],
    ['What', wording, 'mono fill'],
    ['Within', (a) => a.scope || 'the whole cluster', 'minor'],
    ['From', (a) => (a.host === '*' ? 'anywhere' : a.host), 'minor'],
    ['', (a) => button('Delete', () => removeRule(a), { kind: 'small danger' }), 'buttons'],
  ],
  none: () => empty('No rules', 'Users have only what their roles give. A rule, or ACL, allows or denies one thing more.'),
});

/** @param {Api.Role} [now] */
const editRole = (now) => ask({
  title: now ? `Change ${now.name}` : 'Create a role',
  fields: [
    !now && input('Name', 'name', { required: true, hint: 'tenant/name, or a name alone for users of the whole cluster.' }),
    textarea('Grants', 'grants', {
      rows: 6, required: true, placeholder: 'allow read topic orders*\nallow read group billing', hint: 'On each line: allow or deny, an action, a kind, and a name if the kind has one.',
      value: now?.grants.map((g) => `${g.deny ? 'deny' : 'allow'} ${wording(g)}`).join('\n'),
    }),
  ],
  verb: now ? 'Change' : 'Create',
  async run(values) {
    const grants = grantsFrom(values.grants);
    /** @type {Api.Role} */
    const { name } = await (now ? call('PUT', path`/roles/${now.name}`, {}, { grants }) : call('POST', '/roles', {}, { name: values.name.trim(), grants }));
    return `${now ? 'Changed' : 'Created'} ${name}.`;
  },
});

/** @param {Api.Role} role */
const removeRole = ({ name }) => ask({
  title: `Delete ${name}`,
  preview: () => call('DELETE', path`/roles/${name}`, { dryRun: true }).then(() => 'The role would be deleted. No user holds it, and no rule names it.'),
  verb: 'Delete',
  danger: true,
  run: () => call('DELETE', path`/roles/${name}`).then(() => `Deleted ${name}.`),
});

const roles = () => listing({
  label: 'Search by the start of a name',
  async load(prefix, which) {
    /** @type {Api.RolePage} */
    const { roles: rows, next } = await get('/roles', { prefix, ...which });
    return { rows, next };
  },
  columns: [
    ['Name', (r) => h('span', 'name', r.name), 'key'],
    ['Grants', (r) => h('div', 'chips', r.grants.map((g) => (g.deny ? badge(`deny ${wording(g)}`, 'bad') : badge(wording(g))))), 'long'],
    ['', (r) => (r.builtIn ? h('span', 'muted', 'built in') : [button('Change', () => editRole(r), { kind: 'small' }), button('Delete', () => removeRole(r), { kind: 'small danger' })]), 'buttons'],
  ],
  none: () => empty('No roles', 'There is none that you may see.'),
});

/** @param {Api.Explanation} answer */
const verdict = ({ allowed, why, reasons }) => [
  notice(allowed ? 'good' : 'warn', h('b', '', allowed ? 'Allowed. ' : 'Denied. '), capital(why)),
  reasons.length > 0 && table(reasons, [['Effect', effect], ['What', wording, 'mono wrap'], ['Through', (r) => (r.role ? `the role ${r.role}` : `a rule for ${r.subject}`), 'wrap']]),
];

function check() {
  const outcome = h('div', { 'aria-live': 'polite' });
  /** @param {Values} values */
  async function submit({ user, action, kind, name, scope, host }) {
    const question = { action, kind, name: name.trim(), scope: scope.trim(), host: host.trim() };
    const content = await call('POST', path`/users/${user.trim()}/explain`, {}, question).then(verdict, (error) => notice('bad', explain(error)));
    outcome.replaceChildren(h('div', 'stack', content));
  }
  dialog('Check a right', form('stack', submit,
    row(input('May the user', 'user', { required: true }), select('Action', 'action', actions)),
    row(select('On a', 'kind', kinds), input('Name', 'name')),
    row(input('Within', 'scope', { placeholder: 'their home' }), input('From the address', 'host', { placeholder: 'unknown' })),
    outcome,
    h('footer', '', h('button', 'button primary', 'Check'))));
}

export const rights = () => page({
  title: 'Rights',
  about: 'A user may do what a role or a rule allows, unless one denies it.',
  actions: [button('Check a right', check), button('Create role', () => editRole(), { icon: 'plus' }), button('Add a rule', addRule, { kind: 'primary', icon: 'plus' })],
}, tabs({ Rules: rules, Roles: roles }));
