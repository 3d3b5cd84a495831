# Messages of 1 KiB through 16 partitions, to a consumer that keeps up.
name: wide
topics: 1
partitionsPerTopic: 16
messageSize: 1024
producerRate: 50000
producersPerTopic: 1
subscriptionsPerTopic: 1
consumerPerSubscription: 1
consumerBacklogSizeGB: 0
useRandomizedPayloads: true
randomBytesRatio: 1.0
randomizedPayloadPoolSize: 1000
warmupDurationMinutes: 0
testDurationMinutes: 1
