# The consumer stops until it is far behind, then catches up under the same load.
name: backlog
topics: 1
partitionsPerTopic: 16
messageSize: 1024
producerRate: 100000
producersPerTopic: 1
subscriptionsPerTopic: 1
consumerPerSubscription: 1
consumerBacklogSizeGB: 1
useRandomizedPayloads: true
randomBytesRatio: 1.0
randomizedPayloadPoolSize: 1000
warmupDurationMinutes: 0
testDurationMinutes: 1
