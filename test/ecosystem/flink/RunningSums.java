import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * The Flink job of ../flink.py. It reads "account amount" and writes "account sum so far".
 * Its arguments are the brokers, a directory for checkpoints, and perhaps one to resume from.
 */
public final class RunningSums {
    public static void main(String[] args) throws Exception {
        var config = new Configuration();
        config.set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofSeconds(3));
        config.set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, "file://" + args[1]);
        config.set(CheckpointingOptions.EXTERNALIZED_CHECKPOINT_RETENTION, ExternalizedCheckpointRetention.RETAIN_ON_CANCELLATION);
        if (args.length > 2) {
            config.set(StateRecoveryOptions.SAVEPOINT_PATH, "file://" + args[2]);
        }
        var environment = StreamExecutionEnvironment.createLocalEnvironment(1, config);
        var source = KafkaSource.<String>builder()
                .setBootstrapServers(args[0])
                .setTopics("deposits")
                .setGroupId("running-sums")
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setValueOnlyDeserializer(new SimpleStringSchema())
                .build();
        var sums = environment.fromSource(source, WatermarkStrategy.noWatermarks(), "deposits")
                .keyBy(deposit -> account(deposit))
                .reduce((sum, deposit) -> account(sum) + " " + (amount(sum) + amount(deposit)));
        // After a crash, one strategy finds its open transactions by guessing ids, and the other lists them.
        sums.sinkTo(sink(args[0], "sums", TransactionNamingStrategy.INCREMENTING));
        sums.sinkTo(sink(args[0], "pooled-sums", TransactionNamingStrategy.POOLING));
        environment.execute("running sums");
    }

    private static KafkaSink<String> sink(String brokers, String topic, TransactionNamingStrategy naming) {
        return KafkaSink.<String>builder()
                .setBootstrapServers(brokers)
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(topic)
                .setTransactionNamingStrategy(naming)
                // Flink's default of an hour is above what Kafka allows by default.
                .setProperty("transaction.timeout.ms", "900000")
                .setRecordSerializer(KafkaRecordSerializationSchema.<String>builder()
                        .setTopic(topic)
                        .setKeySerializationSchema(new AccountSchema())
                        .setValueSerializationSchema(new SimpleStringSchema())
                        .build())
                .build();
    }

    private static String account(String line) {
        return line.split(" ")[0];
    }

    private static long amount(String line) {
        return Long.parseLong(line.split(" ")[1]);
    }

    private static final class AccountSchema extends SimpleStringSchema {
        private static final long serialVersionUID = 1L;

        @Override
        public byte[] serialize(String line) {
            return super.serialize(account(line));
        }
    }
}
