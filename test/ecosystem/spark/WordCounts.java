import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;

/**
 * The Spark job of ../spark.py. It counts the words in "lines" that it has yet to see, writes
 * each changed count to "counts", and stops. Its arguments are the brokers and a checkpoint directory.
 */
public final class WordCounts {
    public static void main(String[] args) throws Exception {
        var spark = SparkSession.builder()
                .master("local[2]")
                .config("spark.ui.enabled", false)
                .config("spark.driver.host", "127.0.0.1")
                .config("spark.sql.shuffle.partitions", 2)
                .getOrCreate();
        spark.readStream()
                .format("kafka")
                .option("kafka.bootstrap.servers", args[0])
                .option("kafka.isolation.level", "read_committed")
                .option("subscribe", "lines")
                .option("startingOffsets", "earliest")
                .option("maxOffsetsPerTrigger", 400)
                .load()
                .selectExpr("explode(split(cast(value as string), ' ')) as key")
                .groupBy("key")
                .count()
                .selectExpr("key", "cast(count as string) as value")
                .writeStream()
                .format("kafka")
                .option("kafka.bootstrap.servers", args[0])
                .option("topic", "counts")
                .option("checkpointLocation", args[1])
                .outputMode("update")
                .trigger(Trigger.AvailableNow())
                .start()
                .awaitTermination();
        spark.stop();
    }
}
