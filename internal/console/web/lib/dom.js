// Builds elements. A string is always a text node, so nothing that the server sends can become markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Content */
/**
 * The classes alone, or attributes. A function is a handler, as in `onclick`.
 * @typedef {string | Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes
 */

/** These reorder what follows them, so that one text could pass for another. */
const reordering = /[\u202a-\u202e\u2066-\u2069]/g;

/** @type {WeakMap<Node, Record<string, unknown>>} */
const handlers = new WeakMap();

/** @param {Content[]} content */
function nodes(content) {
  return content.flat(2).flatMap((leaf) => {
    if (leaf instanceof Node) return leaf;
    if (!leaf && leaf !== 0) return [];
    return new Text(String(leaf).replace(reordering, (c) => `\\u${c.charCodeAt(0).toString(16)}`));
  });
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function fill(element, attributes, content) {
  /** @type {Record<string, unknown>} */
  const own = {};
  for (const [name, value] of Object.entries(typeof attributes === 'string' ? { class: attributes || null } : attributes)) {
    if (typeof value === 'function') own[name] = value;
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  handlers.set(Object.assign(element, own), own);
  element.append(...nodes(content));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export const h = (tag, attributes, ...content) => fill(document.createElement(tag), attributes, content);

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export const svg = (tag, attributes, ...content) => fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, content);

/**
 * Gives parent this content, changing only what differs, so that focus, selection and scrolling survive.
 * A new element may be dropped for its old likeness, so its handlers must not refer to it.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function update(parent, ...content) {
  const wanted = nodes(content);
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((fresh, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old instanceof Element && fresh instanceof Element) imitate(old, fresh);
    else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  });
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function imitate(old, fresh) {
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name in handlers.get(old)) Object.assign(old, { [name]: null });
  handlers.set(Object.assign(old, handlers.get(fresh)), handlers.get(fresh) ?? {});
  update(old, [...fresh.childNodes]);
}
