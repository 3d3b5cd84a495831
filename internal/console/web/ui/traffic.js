// The charts of a cluster's traffic, or a namespace's.

import { byteRate, rate, seconds } from '../lib/format.js';
import { chart } from './chart.js';

export function trafficCharts() {
  const messages = chart('Messages', { names: ['In', 'Out'], format: rate, least: 2 });
  const bytes = chart('Bytes', { names: ['In', 'Out'], format: byteRate, least: 1024, base: 1024 });
  const latency = chart('Publish latency', { names: ['Median', 'p99'], format: seconds, least: 0.001 });
  return {
    elements: [messages.element, bytes.element, latency.element],
    /** @param {Api.Traffic} traffic */
    show({ samples }) {
      /** @param {(sample: Api.TrafficSample) => (number | undefined)[]} values */
      const points = (values) => samples.map((s) => ({ at: Date.parse(s.time), values: values(s) }));
      messages.show(points((s) => [s.published.messagesPerSecond, s.delivered.messagesPerSecond]));
      bytes.show(points((s) => [s.published.bytesPerSecond, s.delivered.bytesPerSecond]));
      latency.show(points((s) => [s.latency?.p50Seconds, s.latency?.p99Seconds]));
    },
  };
}

/**
 * Adds up flows.
 * @param {Api.Flow[]} flows
 */
export const totalRate = (flows) => flows.reduce((sum, flow) => sum + flow.messagesPerSecond, 0);
