import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.ListShareGroupOffsetsSpec;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives the Java client. ../clients.py describes the arguments and the output. */
public final class Client {
    public static void main(String[] args) throws Exception {
        List<String> rest = Arrays.asList(args).subList(3, args.length);
        switch (args[0]) {
            case "produce" -> produce(args[1], args[2], rest);
            case "consume" -> {
                consume(args[1], args[2], rest);
                checkGroup(args[1], args[2]);
            }
            case "admin" -> admin(args[1], args[2]);
            case "transact" -> transact(args[1], args[2], args[3]);
            case "rebalance" -> rebalance(args[1], args[2], args[3]);
            case "share" -> share(args[1], args[2], args[3]);
            default -> throw new IllegalArgumentException("unknown verb " + args[0]);
        }
    }

    private static void produce(String address, String topic, List<String> files) throws Exception {
        for (String file : files) {
            String codec = Path.of(file).getFileName().toString();
            Map<String, Object> config = Map.of(
                    "bootstrap.servers", address,
                    "enable.idempotence", true,
                    "compression.type", codec,
                    "linger.ms", 50);
            try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
                List<Future<?>> results = new ArrayList<>();
                for (String line : Files.readAllLines(Path.of(file), UTF_8)) {
                    String[] fields = line.split("\t", 2);
                    var record = new ProducerRecord<>(topic, fields[0], fields.length > 1 ? fields[1] : null);
                    record.headers().add("codec", codec.getBytes(UTF_8));
                    results.add(producer.send(record));
                }
                for (Future<?> result : results) {
                    result.get();
                }
            }
        }
    }

    private static void consume(String address, String group, List<String> topics) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", address,
                "group.id", group,
                "group.protocol", System.getenv("GROUP_PROTOCOL"),
                "isolation.level", "read_committed",
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false);
        var out = new PrintStream(System.out, false, UTF_8);
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(topics);
            while (!atEnd(consumer)) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    var header = record.headers().lastHeader("codec");
                    out.printf("%s\t%d\t%d\t%s=%s\t%s\t%s\n", record.topic(), record.partition(), record.offset(),
                            header.key(), new String(header.value(), UTF_8), record.key(), record.value());
                }
            }
            consumer.commitSync();
        }
        out.flush();
    }

    private static boolean atEnd(KafkaConsumer<?, ?> consumer) {
        return !consumer.assignment().isEmpty()
                && consumer.assignment().stream().allMatch(p -> consumer.currentLag(p).orElse(1) == 0);
    }

    /** Checks that the admin client sees the group as the consumer left it. */
    private static void checkGroup(String address, String group) throws Exception {
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", address))) {
            require(admin.listGroups().all().get().stream().anyMatch(g -> g.groupId().equals(group)), "is not listed");
            var description = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
            require(description.groupState() == GroupState.EMPTY, "is not empty: " + description);
            var committed = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
            require(!committed.isEmpty(), "has no offsets");
            for (var entry : committed.entrySet()) {
                var partition = entry.getKey();
                long end = admin.listOffsets(Map.of(partition, OffsetSpec.latest())).partitionResult(partition).get().offset();
                require(entry.getValue().offset() == end, "has " + entry + ", and the end is " + end);
            }
        }
    }

    private static void admin(String address, String topic) throws Exception {
        String doomed = topic + "-deleted";
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", address))) {
            admin.createTopics(List.of(
                    new NewTopic(topic, 2, (short) 3).configs(Map.of("retention.ms", "1000000")),
                    new NewTopic(doomed, 1, (short) 3))).all().get();
            admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(3))).all().get();
            var change = new AlterConfigOp(new ConfigEntry("retention.ms", "2000000"), AlterConfigOp.OpType.SET);
            admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
            admin.deleteTopics(List.of(doomed)).all().get();
            while (true) {
                int partitions = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().size();
                String retention = admin.describeConfigs(List.of(resource)).all().get().get(resource).get("retention.ms").value();
                if (partitions != 2 && !retention.equals("1000000") && !admin.listTopics().names().get().contains(doomed)) {
                    System.out.println(admin.describeCluster().nodes().get().size() + " " + partitions + " " + retention);
                    return;
                }
                Thread.sleep(100);
            }
        }
    }

    private static void transact(String address, String group, String topic) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", address, "transactional.id", group);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
                var successor = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
                var consumer = member(address, group)) {
            producer.initTransactions();
            for (int number = 1; number <= 4; number++) {
                producer.beginTransaction();
                for (int partition = 0; partition < 3; partition++) {
                    var record = new ProducerRecord<>(topic, partition, "key", Integer.toString(number));
                    record.headers().add("codec", "none".getBytes(UTF_8));
                    producer.send(record).get();
                }
                producer.sendOffsetsToTransaction(
                        Map.of(new TopicPartition(topic, 0), new OffsetAndMetadata(number)), consumer.groupMetadata());
                if (number == 2) {
                    producer.abortTransaction();
                } else if (number != 4) {
                    producer.commitTransaction();
                }
            }
            successor.initTransactions();
            try {
                producer.commitTransaction();
            } catch (ProducerFencedException e) {
                System.out.println("fenced");
            }
        }
    }

    private static KafkaConsumer<String, String> member(String address, String group) {
        Map<String, Object> config = Map.of("bootstrap.servers", address, "group.id", group, "group.protocol", "consumer");
        return new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    }

    private static void rebalance(String address, String group, String pattern) {
        try (var second = member(address, group)) {
            int total;
            try (var first = member(address, group)) {
                first.subscribe(new SubscriptionPattern(pattern));
                total = settle(List.of(first), 0);
                second.subscribe(new SubscriptionPattern(pattern));
                settle(List.of(first, second), total);
            }
            settle(List.of(second), total);
        }
    }

    /** Polls until each member has partitions, and together they have at least the total. */
    private static int settle(List<KafkaConsumer<String, String>> members, int total) {
        while (true) {
            members.forEach(member -> member.poll(Duration.ofMillis(50)));
            var shares = members.stream().map(KafkaConsumer::assignment).toList();
            int distinct = (int) shares.stream().flatMap(Set::stream).distinct().count();
            if (shares.stream().noneMatch(Set::isEmpty) && distinct >= total) {
                System.out.println(shares.stream().map(share -> Integer.toString(share.size())).collect(joining(" ")));
                return distinct;
            }
        }
    }

    private static void share(String address, String group, String topic) throws Exception {
        final int total = 30;
        Map<String, Object> common = Map.of("bootstrap.servers", address);
        Map<String, Object> config = Map.of("bootstrap.servers", address, "group.id", group, "share.acknowledgement.mode", "explicit");
        try (var admin = Admin.create(common)) {
            var fromStart = new AlterConfigOp(new ConfigEntry("share.auto.offset.reset", "earliest"), AlterConfigOp.OpType.SET);
            admin.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.GROUP, group), List.of(fromStart))).all().get();
            try (var producer = new KafkaProducer<>(common, new StringSerializer(), new StringSerializer())) {
                for (int number = 0; number < total; number++) {
                    producer.send(new ProducerRecord<>(topic, number % 3, "key", Integer.toString(number)));
                }
            }
            try (var consumer = new KafkaShareConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
                consumer.subscribe(List.of(topic));
                Set<Integer> renewed = new HashSet<>();
                for (int settled = 0; settled < total; ) {
                    for (var record : consumer.poll(Duration.ofMillis(100))) {
                        int number = Integer.parseInt(record.value());
                        int delivery = record.deliveryCount().orElseThrow();
                        var type = number % 5 == 1 && delivery == 1 ? AcknowledgeType.RELEASE
                                : number % 5 == 2 ? AcknowledgeType.REJECT
                                : number % 5 == 3 && renewed.add(number) ? AcknowledgeType.RENEW
                                : AcknowledgeType.ACCEPT;
                        consumer.acknowledge(record, type);
                        if (type == AcknowledgeType.ACCEPT || type == AcknowledgeType.REJECT) {
                            System.out.println(number + " " + delivery);
                            settled++;
                        }
                    }
                    consumer.commitSync().values().forEach(failure -> require(failure.isEmpty(), "was refused: " + failure));
                }
                var described = admin.describeShareGroups(List.of(group)).all().get().get(group);
                require(described.members().size() == 1, "has the wrong members: " + described);
            }
            var offsets = admin.listShareGroupOffsets(Map.of(group, new ListShareGroupOffsetsSpec())).partitionsToOffsetInfo(group).get();
            require(offsets.size() == 3 && offsets.values().stream().allMatch(o -> o.startOffset() == total / 3), "is at " + offsets);
            admin.deleteShareGroups(List.of(group)).all().get();
        }
    }

    private static void require(boolean condition, String complaint) {
        if (!condition) {
            throw new AssertionError("the group " + complaint);
        }
    }
}
