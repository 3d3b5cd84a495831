// Prints the API's types, from a real server's OpenAPI document, so that the pages are checked against
// what it sends.

import { startServer } from './server.js';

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

const server = await startServer();
const { components } = await server.call('GET', '/openapi.json');
await server.stop();
const types = Object.entries(components.schemas).map(([name, schema]) => `  type ${name} = ${typeOf(schema)};\n`);
console.log(`declare namespace Api {\n  type Bytes = string | { base64: string } | null;\n${types.join('')}}`);
