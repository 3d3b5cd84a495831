# Small messages through one partition, to a consumer that keeps up.
name: small
topics: 1
partitionsPerTopic: 1
messageSize: 100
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
