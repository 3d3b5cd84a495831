// Dialogs: one that shows something, and one that asks before it changes something.

import { h } from '../lib/dom.js';
import { form, input } from './fields.js';
import { icon } from './icons.js';
import { refresh } from './live.js';
import { button, explain, notice } from './parts.js';

/** @import { Content } from '../lib/dom.js' */
/** @import { Values } from './fields.js' */

/**
 * @param {string} title
 * @param {Content} content
 * @param {'' | 'drawer'} [kind]
 */
export function dialog(title, content, kind = '') {
  /** @type {HTMLDialogElement} */
  const element = h('dialog', { class: kind, 'aria-label': title, onclose: () => element.remove() });
  element.append(h('header', '', h('h2', '', title), button('Close', () => element.close(), { kind: 'bare', icon: 'close' })), h('div', 'body', content));
  document.body.append(element);
  element.showModal();
  const first = element.querySelector('input, select, textarea');
  if (first instanceof HTMLElement) first.focus();
  return element;
}

/**
 * Says what was done. It waits for any change of page, which would sweep it away.
 * @param {string} text
 */
function toast(text) {
  setTimeout(() => {
    const element = h('div', { class: 'toast', role: 'status' }, icon('good'), text);
    document.querySelector('.toast')?.remove();
    document.body.append(element);
    setTimeout(() => element.remove(), 5000);
  }, 50);
}

/**
 * Asks for a change, and makes it. With a preview, the change is only ever made with the values last previewed.
 * @param {object} change
 * @param {string} change.title
 * @param {string} [change.about]
 * @param {Content[]} [change.fields]
 * @param {(values: Values) => Promise<Content>} [change.preview] makes a dry run, and describes it
 * @param {string} [change.typed] is a name to type, before what cannot be undone
 * @param {string} change.verb
 * @param {boolean} [change.danger]
 * @param {(values: Values) => Promise<string>} change.run returns what to tell the visitor
 */
export function ask({ title, about, fields = [], preview, typed, verb, danger, run }) {
  const outcome = h('div', { class: 'stack', 'aria-live': 'polite' });
  const submit = h('button', '');
  let previewed = false;
  let edits = 0;

  /**
   * @param {boolean} ready
   * @param {Content[]} content
   */
  function show(ready, ...content) {
    previewed = ready || !preview;
    submit.textContent = previewed ? verb : 'Preview';
    submit.className = `button ${previewed && danger ? 'danger solid' : 'primary'}`;
    outcome.replaceChildren(...h('div', '', ...content).childNodes);
  }

  /** @param {Values} values */
  async function act(values) {
    const seen = edits;
    submit.disabled = true;
    try {
      if (preview && !previewed) {
        const result = await preview(values);
        if (seen === edits) show(true, h('div', 'preview', h('h3', '', 'Dry run: nothing has changed yet'), result), typed && input(`Type ${typed} to confirm`, 'typed', { required: true }));
      } else if (typed && values.typed !== typed) {
        outcome.querySelector('input')?.setCustomValidity('That is not the name.');
        body.reportValidity();
      } else {
        toast(await run(values));
        element.close();
        refresh();
      }
    } catch (error) {
      show(false, notice('bad', explain(error)));
    }
    submit.disabled = false;
    if (element.open && (outcome.querySelector('input') || !element.contains(document.activeElement))) (outcome.querySelector('input') ?? submit).focus();
  }

  const body = form('stack', act, about && h('p', 'muted', about), ...fields, outcome, h('footer', '', button('Cancel', () => element.close()), submit));
  body.addEventListener('input', ({ target }) => {
    if (target instanceof HTMLInputElement && outcome.contains(target)) return target.setCustomValidity('');
    edits++;
    show(false);
  });
  show(false);
  const element = dialog(title, body);
  if (preview && fields.length === 0) void act({});
}
