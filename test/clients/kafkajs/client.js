// Drives kafkajs. ../clients.py describes the arguments and the output.

import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import kafkajs from "kafkajs";

const { CompressionTypes, ConfigResourceTypes, Kafka, KafkaJSProtocolError, Partitioners, logLevel } = kafkajs;

const [verb, addresses, first, ...rest] = process.argv.slice(2);

const kafka = new Kafka({
  brokers: addresses.split(","),
  logLevel: logLevel.WARN,
  // Its own logger writes to standard output.
  logCreator: () => (entry) => console.error(JSON.stringify(entry.log)),
});

/** @param {import("kafkajs").ProducerConfig} config */
async function connectProducer(config) {
  const producer = kafka.producer({ idempotent: true, createPartitioner: Partitioners.DefaultPartitioner, ...config });
  await producer.connect();
  return producer;
}

/**
 * @param {string} topic
 * @param {string[]} files
 */
async function produce(topic, files) {
  const producer = await connectProducer({});
  for (const file of files) {
    const codec = basename(file);
    const messages = readFileSync(file, "utf8").trimEnd().split("\n").map((line) => {
      const [key, value = null] = line.split("\t");
      return { key, value, headers: { codec } };
    });
    await producer.send({ topic, messages, compression: codec === "gzip" ? CompressionTypes.GZIP : CompressionTypes.None });
  }
  await producer.disconnect();
}

/**
 * Stops a little after the last record expected. In that time kafkajs fetches
 * whatever follows it, and any error or further record shows.
 *
 * @param {string} groupId
 * @param {string[]} topics
 */
async function consume(groupId, topics) {
  const consumer = kafka.consumer({ groupId, maxWaitTimeInMs: 100 });
  await consumer.connect();
  await consumer.subscribe({ topics, fromBeginning: true });
  let left = Number(process.env.EXPECTED_RECORDS);
  await new Promise((resolve, reject) => {
    consumer.on(consumer.events.CRASH, ({ payload }) => reject(payload.error));
    consumer.run({
      eachMessage: async ({ topic, partition, message }) => {
        console.log([topic, partition, message.offset, `codec=${message.headers?.codec}`, message.key, message.value].join("\t"));
        if (--left === 0) {
          setTimeout(resolve, 500);
        }
      },
    }).catch(reject);
  });
  await consumer.disconnect();
}

/** @param {string} topic */
async function admin(topic) {
  const client = kafka.admin();
  await client.connect();
  const doomed = `${topic}-deleted`;
  const name = "retention.ms";
  const resource = { type: ConfigResourceTypes.TOPIC, name: topic };
  await client.createTopics({ topics: [{ topic, numPartitions: 2, configEntries: [{ name, value: "1000000" }] }, { topic: doomed }] });
  await client.createPartitions({ topicPartitions: [{ topic, count: 3 }] });
  await client.alterConfigs({ validateOnly: false, resources: [{ ...resource, configEntries: [{ name, value: "2000000" }] }] });
  await client.deleteTopics({ topics: [doomed] });
  for (;;) {
    const partitions = (await client.fetchTopicMetadata({ topics: [topic] })).topics[0].partitions.length;
    const described = await client.describeConfigs({ includeSynonyms: false, resources: [{ ...resource, configNames: [name] }] });
    const retention = described.resources[0].configEntries[0].configValue;
    if (partitions !== 2 && retention !== "1000000" && !(await client.listTopics()).includes(doomed)) {
      console.log([(await client.describeCluster()).brokers.length, partitions, retention].join(" "));
      break;
    }
    await sleep(100);
  }
  await client.disconnect();
}

/**
 * @param {string} group
 * @param {string} topic
 */
async function transact(group, topic) {
  const config = { transactionalId: group, maxInFlightRequests: 1 };
  const producer = await connectProducer(config);
  /** @param {string} number */
  const write = async (number) => {
    const transaction = await producer.transaction();
    const messages = [0, 1, 2].map((partition) => ({ partition, key: "key", value: number, headers: { codec: "none" } }));
    await transaction.send({ topic, messages });
    await transaction.sendOffsets({ consumerGroupId: group, topics: [{ topic, partitions: [{ partition: 0, offset: number }] }] });
    return transaction;
  };
  await (await write("1")).commit();
  await (await write("2")).abort();
  await (await write("3")).commit();
  const open = await write("4");
  const successor = await connectProducer(config);
  await successor.transaction();
  try {
    await open.commit();
  } catch (error) {
    console.log(error instanceof KafkaJSProtocolError && error.type === "INVALID_PRODUCER_EPOCH" ? "fenced" : error);
  }
  await Promise.all([producer.disconnect(), successor.disconnect()]);
}

/** @type {Record<string, () => Promise<void>>} */
const verbs = {
  produce: () => produce(first, rest),
  consume: () => consume(first, rest),
  admin: () => admin(first),
  transact: () => transact(first, rest[0]),
};
await verbs[verb]();
