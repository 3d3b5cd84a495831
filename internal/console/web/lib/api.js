// Calls the node's public HTTP API. Paths are relative, so a proxy may serve the node under a prefix.

export class ApiError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {number} status
   */
  constructor(code, message, status = 0) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query What is empty or false is left out. */

/** @type {(() => unknown) | undefined} */
let unauthenticated;

/** @param {() => unknown} handler is called when the server no longer knows the visitor */
export function onUnauthenticated(handler) {
  unauthenticated = handler;
}

/**
 * A template tag that makes each value one segment of a path.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map((v) => encodeURIComponent(v)));

/** @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length > 0 ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : '';
}

/**
 * @param {string} method
 * @param {string} route is below /v1
 * @param {Query} [query]
 * @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function call(method, route, query = {}, body) {
  // A browser resolves such a segment, however it is escaped, and would call another route.
  if (/\/\.\.?(\/|$)/.test(route)) throw new ApiError('invalid_request', 'A browser cannot use the names . and .., but the millrace command can.', 400);
  const sent = body === undefined ? {} : { headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(`v1${route}${queryString(query)}`, { method, signal: AbortSignal.timeout(40_000), ...sent }).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (response?.ok && answer) return answer;
  if (!response || !answer?.error) throw new ApiError('unreachable', 'The node does not answer. It may be stopped, or the network may be down.');
  if (response.status === 401 && route !== '/session') unauthenticated?.();
  throw new ApiError(answer.error.code, answer.error.message, response.status);
}

/**
 * @param {string} route
 * @param {Query} [query]
 */
export const get = (route, query) => call('GET', route, query);

/** Each denial is audited, so a page asks only once. */
const denied = new Set();
addEventListener('hashchange', () => denied.clear());

/**
 * Gives undefined for what the visitor may not see, so that a page can do without that part.
 * @param {string} route
 * @param {Query} [query]
 */
export async function getIfAllowed(route, query) {
  if (denied.has(route)) return undefined;
  return get(route, query).catch((error) => (error.status === 403 ? void denied.add(route) : Promise.reject(error)));
}
