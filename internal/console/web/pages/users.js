import { call, get, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { plural, time } from '../lib/format.js';
import { go, link } from '../lib/router.js';
import { user as visitor } from '../lib/session.js';
import { ask, dialog } from '../ui/dialog.js';
import { input, items, row } from '../ui/fields.js';
import { listing } from '../ui/listing.js';
import { live } from '../ui/live.js';
import { badge, button, card, command, empty, facts, page } from '../ui/parts.js';
import { named, table } from '../ui/table.js';

/** @param {Api.User} [now] */
const userFields = (now) => [
  input('Roles', 'roles', { value: now?.roles.join(', '), placeholder: 'none', hint: 'With commas between them, as in reader, writer@acme/dev. The Rights page lists them.' }),
  row(
    input('Home namespace', 'namespace', { value: now?.namespace, placeholder: 'default' }),
    input('Password', 'password', { type: 'password', autocomplete: 'new-password', placeholder: now?.hasPassword ? 'unchanged' : 'none' })),
];

/** @param {import('../ui/fields.js').Values} values */
const userFrom = ({ roles, namespace, password }) => ({ roles: items(roles), namespace: namespace.trim(), password: password || undefined });

const create = () => ask({
  title: 'Create a user',
  fields: [input('Name', 'name', { required: true, value: visitor()?.tenant && `${visitor()?.tenant}/`, hint: 'tenant/name, or a name alone for a user of the whole cluster.' }), ...userFields()],
  verb: 'Create',
  run: (values) => call('POST', '/users', {}, { name: values.name.trim(), ...userFrom(values) }).then((made) => `Created ${made.name}.`),
});

/** @param {Api.User} u */
const change = (u) => ask({
  title: `Change ${u.name}`,
  fields: userFields(u),
  verb: 'Change',
  run: (values) => call('PATCH', path`/users/${u.name}`, {}, userFrom(values)).then(() => `Changed ${u.name}.`),
});

/** @param {Api.User} u */
const remove = ({ name, tokens }) => ask({
  title: `Delete ${name}`,
  preview: () => call('DELETE', path`/users/${name}`, { dryRun: true }).then(() => `The user would be deleted, with ${plural(tokens.length, 'token')}, and their connections closed.`),
  verb: 'Delete',
  danger: true,
  async run() {
    await call('DELETE', path`/users/${name}`);
    go(link`users`);
    return `Deleted ${name}.`;
  },
});

/** @param {string} name */
const createToken = (name) => ask({
  title: `Create a token for ${name}`,
  fields: [row(input('Note', 'note', { placeholder: 'what it is for' }), input('Lasts for', 'ttl', { placeholder: 'ever, or such as 720h' }))],
  verb: 'Create',
  async run({ note, ttl }) {
    /** @type {Api.Token} */
    const { token = '' } = await call('POST', path`/users/${name}/tokens`, {}, { note, ttl: ttl.trim() || undefined });
    dialog('The new token', h('div', 'stack', h('p', '', 'Copy it now. It is not stored, and cannot be shown again.'), command(token)));
    return 'Created the token.';
  },
});

/**
 * @param {string} name
 * @param {Api.Token} token
 */
const revoke = (name, { id, note }) => ask({
  title: `Revoke ${note ?? id}`,
  about: 'The token stops working at once, and the connections that use it are closed. This cannot be undone.',
  verb: 'Revoke',
  danger: true,
  run: () => call('DELETE', path`/users/${name}/tokens/${id}`).then(() => 'Revoked the token.'),
});

/** @param {Api.User} u */
const roles = (u) => (u.roles.length > 0 ? u.roles.map((role) => badge(role, 'info')) : h('span', 'muted', 'none'));

/** @param {Record<string, string>} params */
export const user = ({ name }) => page({ title: name, trail: [['Users', link`users`]] }, live(async () => {
  /** @type {Api.User} */
  const u = await get(path`/users/${name}`);
  return [
    card('User', facts([['Tenant', u.tenant || 'the whole cluster'], ['Home namespace', u.namespace], ['Roles', roles(u)], ['Password', u.hasPassword ? 'set' : 'none']]),
      [button('Change', () => change(u), { kind: 'small' }), button('Delete', () => remove(u), { kind: 'small danger' })]),
    card('API tokens', table(u.tokens, [
      ['Id', (t) => t.id, 'mono'],
      ['Note', (t) => t.note, 'fill'],
      ['Created', (t) => time(t.created).slice(0, 16), 'minor'],
      ['Expires', (t) => (t.expires ? time(t.expires).slice(0, 16) : 'never'), 'minor'],
      ['', (t) => button('Revoke', () => revoke(name, t), { kind: 'small danger' }), 'buttons'],
    ], empty('No tokens', 'A token lets a program log in without the password.')), button('Create token', () => createToken(name), { kind: 'small', icon: 'plus' })),
  ];
}, 10_000));

/**
 * @param {string} prefix
 * @param {{after: string, limit: number}} which
 */
async function load(prefix, which) {
  /** @type {Api.UserPage} */
  const { users: rows, next } = await get('/users', { prefix, ...which });
  return { rows, next };
}

export const users = () => page({ title: 'Users', actions: button('Create user', create, { kind: 'primary', icon: 'plus' }) }, listing({
  label: 'Search by the start of a name',
  load,
  columns: [
    ['Name', (u) => named(u.name, link`users/${u.name}`), 'key'],
    ['Roles', roles, 'fill'],
    ['Home namespace', (u) => u.namespace, 'minor'],
    ['Logs in with', (u) => [u.hasPassword && 'a password', u.tokens.length > 0 && plural(u.tokens.length, 'token')].filter(Boolean).join(', ') || '–', 'minor'],
  ],
  none: () => empty('No users', 'Users count only on a server that requires logins.', command('millrace serve --auth')),
}));
