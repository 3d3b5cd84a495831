import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.StateRestoreListener;

/** The Kafka Streams application of ../streams.py. Its argument is a properties file. */
public final class Shop {
    /** Longer than the input spans, so that the result does not depend on the order of arrival. */
    private static final Duration GRACE = Duration.ofHours(3);

    public static void main(String[] args) throws Exception {
        var settings = new Properties();
        try (var file = Files.newBufferedReader(Path.of(args[0]))) {
            settings.load(file);
        }
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        var streams = new KafkaStreams(topology(), settings);
        streams.setGlobalStateRestoreListener(new RestorePrinter());
        // No handler replaces a failed thread: an error that Streams takes as fatal fails the test.
        streams.setStateListener((state, previous) -> {
            if (state == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
    }

    private static Topology topology() {
        var builder = new StreamsBuilder();
        KStream<String, String> orders = builder.stream("orders");
        KStream<String, String> payments = builder.stream("payments");

        orders.join(payments, (customer, payment) -> customer + " " + payment,
                        JoinWindows.ofTimeDifferenceAndGrace(Duration.ofSeconds(10), GRACE))
                .to("paid-orders");

        var byCustomer = orders.map((order, customer) -> KeyValue.pair(customer, order)).repartition(Repartitioned.as("by-customer"));
        byCustomer.groupByKey()
                .count(Materialized.as("totals"))
                .toStream()
                .mapValues(count -> count.toString())
                .to("orders-by-customer");

        byCustomer.join(builder.<String, String>table("customers"), (order, region) -> region)
                .groupBy((customer, region) -> region, Grouped.as("by-minute"))
                .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), GRACE))
                .count()
                .toStream()
                .map((window, count) -> KeyValue.pair(window.key() + "@" + window.window().start(), count.toString()))
                .to("orders-by-minute");
        return builder.build();
    }

    private static final class RestorePrinter implements StateRestoreListener {
        @Override
        public void onRestoreStart(TopicPartition changelog, String store, long start, long end) {}

        @Override
        public void onBatchRestored(TopicPartition changelog, String store, long end, long records) {}

        @Override
        public void onRestoreEnd(TopicPartition changelog, String store, long records) {
            System.out.println("restored " + changelog + " " + records);
        }
    }
}
