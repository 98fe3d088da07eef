import static org.apache.spark.sql.functions.expr;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;

/**
 * Jobs that compile and run on every supported Spark. Each line of input names one, and is answered with a line of
 * what it saw, for the caller to judge. The argument is a folder in which tasks leave a file for each of their runs.
 */
public final class Jobs {
    private static final int MAPS = 6;
    private static final int RECORDS = 30_000;
    private static final int KEYS = 1000;

    private final SparkSession spark = SparkSession.builder().getOrCreate();
    private final JavaSparkContext context = new JavaSparkContext(spark.sparkContext());
    private final Map<String, JavaPairRDD<Integer, Long>> kept = new TreeMap<>();
    private final File runs;

    private Jobs(File runs) {
        this.runs = runs;
    }

    public static void main(String[] arguments) throws Exception {
        Jobs jobs = new Jobs(new File(arguments[0]));
        try (BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                System.out.println("= " + jobs.run(line.split(" ")));
            }
        } finally {
            jobs.spark.stop();
        }
    }

    private Object run(String[] words) throws Exception {
        switch (words[0]) {
            case "versions":
                return spark.version() + " " + System.getProperty("java.specification.version");
            case "executors":
                return awaitExecutors(Integer.parseInt(words[1]));
            case "serialize":
                return serialize(words[1], Integer.parseInt(words[2]));
            case "combine":
                return total(pairs().reduceByKey(Long::sum, 3));
            case "group":
                return total(pairs().groupByKey(3).flatMapToPair(Jobs::ungroup));
            case "sort":
                return sort();
            case "join":
                return join(words[1]);
            case "retry":
                return retry();
            case "replicate":
                return pairs().persist(StorageLevel.MEMORY_ONLY_2()).count();
            case "keep":
                kept.put(words[1], recorded(words[1], words.length > 2));
                return total(kept.get(words[1]));
            case "read":
                return total(kept.get(words[1]));
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }

    /** The numbers below {@link #RECORDS}, each under its remainder. */
    private JavaPairRDD<Integer, Long> pairs() {
        return maps().flatMapToPair(map -> IntStream.range(0, RECORDS / MAPS)
                .map(i -> i * MAPS + map)
                .mapToObj(i -> new Tuple2<>(i % KEYS, (long) i))
                .iterator());
    }

    private JavaRDD<Integer> maps() {
        return context.parallelize(Arrays.asList(0, 1, 2, 3, 4, 5), MAPS);
    }

    /** The number of records, and a sum that needs each value to be under its key. */
    private static String total(JavaPairRDD<Integer, Long> pairs) {
        long[] total = pairs.map(pair -> new long[] {1, (pair._1() + 1) * pair._2()})
                .reduce((a, b) -> new long[] {a[0] + b[0], a[1] + b[1]});
        return total[0] + " " + total[1];
    }

    private static Iterator<Tuple2<Integer, Long>> ungroup(Tuple2<Integer, Iterable<Long>> group) {
        List<Tuple2<Integer, Long>> pairs = new ArrayList<>();
        group._2().forEach(value -> pairs.add(new Tuple2<>(group._1(), value)));
        return pairs.iterator();
    }

    private String serialize(String name, int partitions) {
        Serializer serializer =
                name.equals("kryo") ? new KryoSerializer(context.getConf()) : new JavaSerializer(context.getConf());
        JavaPairRDD<Integer, Long> shuffled = pairs().partitionBy(new HashPartitioner(partitions));
        ((ShuffledRDD<?, ?, ?>) shuffled.rdd()).setSerializer(serializer);
        ShuffleDependency<?, ?, ?> dependency = (ShuffleDependency<?, ?, ?>)
                shuffled.rdd().dependencies().iterator().next();
        return total(shuffled.coalesce(3)) + " "
                + dependency.shuffleHandle().getClass().getSimpleName();
    }

    private boolean sort() {
        List<Long> sorted =
                pairs().mapToPair(Tuple2::swap).sortByKey(false, 3).keys().collect();
        return sorted.size() == RECORDS && IntStream.range(0, RECORDS).allMatch(i -> sorted.get(i) == RECORDS - 1 - i);
    }

    /** Half of the left side has one key. Answers with the rows, their sum and the final plan. */
    private String join(String broadcastBelow) {
        spark.conf().set("spark.sql.autoBroadcastJoinThreshold", broadcastBelow);
        Dataset<Row> left = spark.range(0, RECORDS, 1, MAPS)
                .selectExpr("IF(id % 2 = 0, 0, id % " + KEYS + ") AS k", "id", "md5(string(id)) AS pad");
        // Spark cannot foresee how few rows pass, so only adaptive execution may broadcast them.
        Dataset<Row> right =
                spark.range(0, 200 * KEYS, 1, 2).where("id + 0 < " + KEYS).selectExpr("id AS k", "id + 1 AS w");
        Dataset<Row> total =
                left.join(right, "k").agg(expr("count(*)"), expr("sum(IF(pad = md5(string(id)), id * w, 0))"));
        Row row = total.collectAsList().get(0);
        return row.get(0) + " " + row.get(1) + " "
                + total.queryExecution().executedPlan().toString().replace('\n', ' ');
    }

    /** Each map's first attempt writes all of its output and then fails. Counts the records by map and attempt. */
    private Map<String, Long> retry() {
        JavaPairRDD<Integer, String> stamped = maps().flatMapToPair(map -> {
            TaskContext task = TaskContext.get();
            if (task.attemptNumber() == 0) {
                task.addTaskCompletionListener((TaskCompletionListener) ended -> {
                    throw new IllegalStateException("the first attempt loses");
                });
            }
            String stamp = map + ":" + task.attemptNumber();
            return IntStream.range(0, KEYS)
                    .mapToObj(key -> new Tuple2<>(key, stamp))
                    .iterator();
        });
        return new TreeMap<>(
                stamped.partitionBy(new HashPartitioner(3)).values().countByValue());
    }

    /** A shuffle whose maps record their runs. If asked, the last one ends its executor the first time that it runs. */
    private JavaPairRDD<Integer, Long> recorded(String name, boolean halts) {
        File folder = runs;
        return pairs().mapPartitionsToPair(records -> {
                    int map = TaskContext.getPartitionId();
                    if (halts && map == MAPS - 1 && new File(folder, "halted").createNewFile()) {
                        Runtime.getRuntime().halt(1);
                    }
                    record(folder, name + "-" + map + "-");
                    return records;
                })
                .partitionBy(new HashPartitioner(3));
    }

    private static void record(File folder, String prefix) throws IOException {
        File.createTempFile(prefix, "-on-" + SparkEnv.get().executorId(), folder);
    }

    private boolean awaitExecutors(int count) throws InterruptedException {
        // The driver counts as one.
        BooleanSupplier reached =
                () -> SparkEnv.get().blockManager().master().getMemoryStatus().size() == count + 1;
        for (int tries = 0; tries < 1200 && !reached.getAsBoolean(); tries++) {
            Thread.sleep(50);
        }
        return reached.getAsBoolean();
    }
}
