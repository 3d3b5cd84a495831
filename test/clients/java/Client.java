import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.GroupState;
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
                    var record = new ProducerRecord<>(topic, fields[0], fields[1]);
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

    private static void require(boolean condition, String complaint) {
        if (!condition) {
            throw new AssertionError("the group " + complaint);
        }
    }
}
