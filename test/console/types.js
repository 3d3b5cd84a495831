// Prints the API's types, from the OpenAPI document on standard input, so that the pages are checked
// against what the server sends.

import { text } from 'node:stream/consumers';

/**
 * @param {any} schema
 * @returns {string}
 */
function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split('/').at(-1);
  if (Array.isArray(schema.type)) return 'Bytes';
  if (schema.items) return `${typeOf(schema.items)}[]`;
  if (schema.additionalProperties) return `Record<string, ${typeOf(schema.additionalProperties)}>`;
  if (!schema.properties) return schema.type === 'integer' ? 'number' : (schema.type ?? 'unknown');
  const fields = Object.entries(schema.properties).map(([name, field]) => `${name}${field['x-omitempty'] ? '?' : ''}: ${typeOf(field)}`);
  return `{ ${fields.join('; ')} }`;
}

const { components } = JSON.parse(await text(process.stdin));
const types = Object.entries(components.schemas).map(([name, schema]) => `  type ${name} = ${typeOf(schema)};\n`);
console.log(`declare namespace Api {\n  type Bytes = string | { base64: string } | null;\n${types.join('')}}`);
