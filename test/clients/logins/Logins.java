import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Takes TOPIC FILE... With each file of properties, sends the file's name and reads it
 * back. Prints what it read, or else the class of the failure.
 */
public final class Logins {
    public static void main(String[] args) throws Exception {
        for (String file : Arrays.asList(args).subList(1, args.length)) {
            var config = new Properties();
            try (var reader = Files.newBufferedReader(Path.of(file))) {
                config.load(reader);
            }
            try {
                System.out.println(roundTrip(config, args[0], file));
            } catch (ExecutionException | KafkaException failure) {
                failure.printStackTrace();
                System.out.println((failure.getCause() == null ? failure : failure.getCause()).getClass().getSimpleName());
            }
        }
    }

    private static String roundTrip(Properties config, String topic, String value) throws Exception {
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
                var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            var sent = producer.send(new ProducerRecord<>(topic, value)).get();
            var partition = new TopicPartition(topic, sent.partition());
            consumer.assign(List.of(partition));
            consumer.seek(partition, sent.offset());
            return consumer.poll(Duration.ofSeconds(60)).iterator().next().value();
        }
    }
}
