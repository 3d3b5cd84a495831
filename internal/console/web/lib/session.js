// Who the visitor is. The login itself is a cookie that no script can read.

import { call } from './api.js';

/** @type {Api.Session} */
let session;

/**
 * @param {string} method
 * @param {unknown} [body]
 */
async function exchange(method, body) {
  session = await call(method, '/session', {}, body);
}

export const loadSession = () => exchange('GET');
/** @param {{user: string, password: string} | {token: string}} credentials */
export const logIn = (credentials) => exchange('POST', credentials);
export const logOut = () => exchange('DELETE');

export const user = () => session.user;
export const needsLogin = () => session.auth && !session.user;
export const homeNamespace = () => session.user?.namespace || 'public/default';
