import { h, update } from '../lib/dom.js';
import { logIn } from '../lib/session.js';
import { form, input, select, when } from '../ui/fields.js';
import { explain, notice } from '../ui/parts.js';
import { brand } from '../ui/shell.js';

/** @param {() => void} done */
export function login(done) {
  const outcome = h('div', '');
  /** @param {import('../ui/fields.js').Values} values */
  const submit = ({ user, password, token }) => logIn(token ? { token: token.trim() } : { user: user.trim(), password })
    .then(done, (error) => update(outcome, notice('bad', explain(error))));
  return h('main', 'alone login', brand(), form('card stack', submit,
    h('h1', '', 'Log in'),
    select('With', 'with', { password: 'A password', token: 'A token' }),
    when('with', 'password',
      input('User', 'user', { required: true, autocomplete: 'username', autocapitalize: 'none', placeholder: 'name, or tenant/name' }),
      input('Password', 'password', { required: true, type: 'password', autocomplete: 'current-password' })),
    when('with', 'token', input('Token', 'token', { required: true, type: 'password', hint: 'An API token, or one from your identity provider.' })),
    outcome,
    h('button', 'button primary', 'Log in')));
}
