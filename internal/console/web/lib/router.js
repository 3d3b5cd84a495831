// Keeps the page, the namespace and a page's own choices in the address, so that any view can be shared.

import { path, queryString } from './api.js';
import { homeNamespace } from './session.js';

/** The address after its #. */
export function here() {
  const [, place, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { place, segments: place.split('/'), query: new URLSearchParams(query) };
}

/** @param {string} name */
export const choice = (name) => here().query.get(name) ?? '';

/** @param {import('./api.js').Query} changes */
export const withChoices = (changes) => `#/${here().place}${queryString({ ...Object.fromEntries(here().query), ...changes })}`;

/**
 * Notes choices in the address, without showing the page afresh.
 * @param {import('./api.js').Query} changes
 */
export const remember = (changes) => history.replaceState(null, '', withChoices(changes));

export const namespace = () => choice('ns') || homeNamespace();

/**
 * A template tag for the path of a route in the current namespace.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export function ns(parts, ...values) {
  const [tenant, ...name] = namespace().split('/');
  return path`/namespaces/${tenant}/${name.join('/')}` + path(parts, ...values);
}

/**
 * A template tag for the address of a page in the current namespace. It may end in a query.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export function link(parts, ...values) {
  const [place, query] = path(parts, ...values).split('?');
  return `#/${place}${queryString({ ns: choice('ns'), ...Object.fromEntries(new URLSearchParams(query)) })}`;
}

/** @param {string} address */
export function go(address) {
  if (location.hash === address) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = address;
}

/**
 * Returns the values of a pattern's `:names`, if the address fits it.
 * @param {string} pattern
 * @returns {Record<string, string> | undefined}
 */
export function match(pattern) {
  const wanted = pattern.split('/');
  const { segments } = here();
  if (wanted.length !== segments.length || wanted.some((w, i) => (w[0] === ':' ? !segments[i] : w !== segments[i]))) return undefined;
  try {
    return Object.fromEntries(wanted.flatMap((w, i) => (w[0] === ':' ? [[w.slice(1), decodeURIComponent(segments[i])]] : [])));
  } catch {
    return undefined; // a broken escape
  }
}
