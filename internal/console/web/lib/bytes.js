// Reads keys, values and headers, which the API gives as text, as base64 or as null.

/** @typedef {Api.Bytes | undefined} Bytes */

/** @param {Bytes} bytes */
export function raw(bytes) {
  if (typeof bytes === 'string') return new TextEncoder().encode(bytes);
  return Uint8Array.from(atob(bytes?.base64 ?? ''), (c) => c.charCodeAt(0));
}

/** @param {Iterable<number>} some */
const hex = (some) => Array.from(some, (b) => b.toString(16).padStart(2, '0')).join(' ');

/**
 * The first bytes on one line: text as it is, and anything else in hexadecimal.
 * @param {string | {base64: string}} bytes
 */
export const glimpse = (bytes) => (typeof bytes === 'string' ? bytes.slice(0, 240) : hex(raw({ base64: bytes.base64.slice(0, 64) })));

/** @param {Uint8Array} data */
export function hexDump(data) {
  const lines = [];
  for (let at = 0; at < data.length; at += 16) {
    const line = data.subarray(at, at + 16);
    const text = Array.from(line, (b) => (b >= 32 && b < 127 ? String.fromCharCode(b) : '·')).join('');
    lines.push(`${at.toString(16).padStart(6, '0')}  ${hex(line).padEnd(47)}  ${text}`);
  }
  return lines.join('\n');
}

/**
 * Lays out JSON as tokens, each with its kind, or returns undefined for other text. The tokens are the
 * text's own, since parsing would round large numbers and drop repeated names.
 * @param {string} text
 */
export function jsonTokens(text) {
  try {
    if (typeof JSON.parse(text) !== 'object') return undefined;
  } catch {
    return undefined;
  }
  const tokens = text.match(/"(?:[^"\\]|\\.)*"|\[\s*]|{\s*}|[[\]{},:]|[^\s[\]{},:]+/g) ?? [];
  let depth = 0;
  const newLine = () => `\n${'  '.repeat(Math.min(depth, 24))}`;
  return tokens.map((token, i) => {
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
    if (token === '{' || token === '[' || token === ',') return { text: token + newLine() };
    if (token === '}' || token === ']') return { text: newLine() + token };
    if (token === ':') return { text: ': ' };
    if (token[0] !== '"') return { text: token, kind: 'literal' };
    return { text: token, kind: tokens[i + 1] === ':' ? 'name' : 'string' };
  });
}
