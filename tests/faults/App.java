import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO;
import scala.Tuple2;

/**
 * A driver in a JVM of its own, which obeys one command per line of input and answers each on a line that starts with
 * "=". At the end of its input it returns from main without stopping Spark.
 */
public final class App {
    private JavaSparkContext spark = new JavaSparkContext(new SparkConf());
    private JavaRDD<Long> shuffled;

    public static void main(String[] arguments) throws IOException {
        App app = new App();
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        for (String command; (command = commands.readLine()) != null; ) {
            System.out.println("=" + app.obey(command.split(" ")));
        }
    }

    private Object obey(String[] command) {
        switch (command[0]) {
            case "shuffle":
                LongStream ids = LongStream.range(0, Long.parseLong(command[1]));
                shuffled = spark.parallelize(ids.boxed().collect(Collectors.toList()), 2)
                        .mapToPair(id -> new Tuple2<>(id, id))
                        .partitionBy(new HashPartitioner(3))
                        .values();
                return read();
            case "read":
                return read();
            case "id":
                return SparkEnv.get().conf().getAppId();
            case "renew":
                spark.stop();
                spark = new JavaSparkContext(new SparkConf());
                return "renewed";
            default:
                throw new IllegalArgumentException(command[0]);
        }
    }

    private String read() {
        return shuffled.count() + " " + shuffled.fold(0L, Long::sum);
    }

    /** Spark makes up the id whatever the settings say, so this plugin replaces it just before Faro reads it. */
    public static final class FixedId extends LocalDiskShuffleDataIO {
        public FixedId(SparkConf conf) {
            super(conf);
            SparkEnv.get().conf().set("spark.app.id", "fixed");
        }
    }
}
