package faro.flink.jobs;

import static faro.flink.jobs.Generator.mix;

import faro.flink.jobs.Digest.Of;
import java.util.Arrays;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** The jobs in the DataStream API. */
final class StreamJobs {
    private static final TypeInformation<byte[]> BYTES = PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO;

    private final StreamExecutionEnvironment env;
    private final Arguments arguments;
    private final long rows;

    StreamJobs(StreamExecutionEnvironment env, Arguments arguments) {
        this.env = env;
        this.arguments = arguments;
        this.rows = arguments.rows();
    }

    void build() throws Exception {
        switch (arguments.job) {
            case "edges":
                edges();
                break;
            case "large":
                large();
                break;
            case "staged":
                staged();
                break;
            case "sourced":
                sourced();
                break;
            case "cached":
                cached();
                break;
            case "fan":
                fan();
                break;
            case "tuples":
                Digest.end(
                        tuples().partitionCustom((key, tasks) -> (int) (key % tasks), row -> row.f0),
                        "tuples",
                        Of.TASKS,
                        StreamJobs::hash);
                break;
            case "reduce":
                Digest.end(
                        tuples().keyBy(row -> row.f0, Types.LONG).sum(1),
                        "reduce",
                        Of.RECORDS,
                        row -> mix(row.f0) + row.f1);
                break;
            case "text":
                Digest.end(text().rebalance(), "text", Of.RECORDS, row -> mix(row.f0) + row.f1.hashCode());
                break;
            default:
                throw new IllegalArgumentException("There is no job " + arguments.job);
        }
    }

    /** Every kind of edge, from three producers. */
    private void edges() {
        long all = rows;
        SingleOutputStreamOperator<Long> numbers = numbers().setParallelism(3);
        edge(numbers.keyBy(number -> number % 1000, Types.LONG), "hash", 5, Of.TASKS);
        edge(numbers.partitionCustom((key, tasks) -> (int) (key * tasks / all), key -> key), "range", 4, Of.TASKS);
        edge(numbers.rebalance(), "rebalance", 2, Of.RECORDS);
        edge(numbers.forward(), "forward", 3, Of.ORDER);
        edge(numbers.rescale(), "widen", 7, Of.RECORDS);
        edge(numbers.rescale(), "narrow", 2, Of.TASKS);
        edge(numbers.broadcast(), "broadcast", 3, Of.TASKS);
        edge(numbers.global(), "global", 2, Of.TASKS);
        edge(numbers.rebalance().union(numbers.rebalance()), "union", 2, Of.RECORDS);
        edge(numbers.filter(number -> false).setParallelism(3).rebalance(), "empty", 2, Of.RECORDS);
        DataStream<Long> marked = numbers()
                .setParallelism(3)
                .transform("mark", Types.LONG, new Watermarks.Emit())
                .setParallelism(3)
                .rebalance()
                .transform("check", Types.LONG, new Watermarks.Check())
                .setParallelism(2);
        edge(marked, "watermarks", 2, Of.RECORDS);
    }

    private static void edge(DataStream<Long> stream, String name, int consumers, Of what) {
        Digest.discard(stream.flatMap(new Digest<Long>(name, what, number -> number), Types.LONG)
                .name(name)
                .setParallelism(consumers)
                .startNewChain());
    }

    /** Records on both sides of the sizes of Flink's buffer, Faro's page and Faro's block. */
    private void large() {
        int[] sizes = {0, 100, 32 << 10, 300 << 10, (2 << 20) - 9, 2 << 20, 7, 7 << 20};
        DataStream<byte[]> records =
                Generator.of(env, rows, BYTES, number -> Generator.noise(number, sizes[(int) (number % sizes.length)]));
        Digest.end(records.rebalance(), "rebalance", Of.RECORDS, Arrays::hashCode);
        Digest.end(records.broadcast(), "broadcast", Of.RECORDS, Arrays::hashCode);
    }

    /** One exchange. Its consumers wait at the gate `hold`, and one producer halfway at the gate `straggle`. */
    private void staged() {
        int seed = arguments.text("seed").hashCode();
        SingleOutputStreamOperator<byte[]> records =
                Generator.of(env, rows, BYTES, number -> Generator.noise(number + seed, 100));
        int producers = records.getParallelism();
        DataStream<byte[]> read = records.map(Hold.straggler(arguments.text("straggle"), rows / producers / 2), BYTES)
                .setParallelism(producers)
                .partitionCustom(Math::floorMod, record -> record[0] << 8 ^ record[1])
                .map(Hold.atStart(arguments.text("hold")), BYTES)
                .name("consume");
        Digest.end(read, "staged", Of.RECORDS, Arrays::hashCode);
    }

    /** The records of {@link #staged} from producers that have no input, so that each is rerun only for itself. */
    private void sourced() {
        DataStream<byte[]> records = env.fromSequence(0, rows - 1)
                .map(number -> Generator.noise(number, 100), BYTES)
                .name("produce");
        DataStream<byte[]> read = (arguments.text("edge").equals("forward") ? records.forward() : records.rebalance())
                .map(Hold.atStart(arguments.text("hold")), BYTES)
                .name("consume")
                .startNewChain();
        Digest.end(read, "staged", Of.RECORDS, Arrays::hashCode);
    }

    /** Runs one job that caches its numbers, and builds a second that shuffles them. */
    private void cached() throws Exception {
        DataStream<Long> numbers = env.fromSequence(0, rows - 1).cache();
        Digest.end(numbers, "first", Of.RECORDS, number -> number);
        env.execute("caching");
        DataStream<Long> doubled = numbers.map(number -> 2 * number, Types.LONG);
        Digest.end(doubled.rebalance(), "second", Of.RECORDS, number -> number);
    }

    /** Each producer has `edges` writers at once, and each consumer as many gates. */
    private void fan() {
        DataStream<byte[]> records = Generator.of(env, rows, BYTES, number -> Generator.noise(number, 1000));
        DataStream<byte[]> all = records.rebalance();
        for (int edge = 1; edge < Integer.parseInt(arguments.text("edges")); edge++) {
            int shift = edge;
            all = all.union(records.partitionCustom(Math::floorMod, record -> record[0] + shift));
        }
        Digest.end(all, "fan", Of.RECORDS, record -> record[0] << 16 ^ record[500] << 8 ^ record[999]);
    }

    private SingleOutputStreamOperator<Long> numbers() {
        return Generator.of(env, rows, Types.LONG, number -> number);
    }

    /** A key that about four rows share, an amount and a time. */
    private DataStream<Tuple3<Long, Long, Long>> tuples() {
        long keys = Math.max(1, rows / 4);
        return Generator.of(env, rows, Types.TUPLE(Types.LONG, Types.LONG, Types.LONG), number -> {
            long random = mix(number);
            return Tuple3.of(
                    (random >>> 1) % keys, random & 0xffff, 1_700_000_000_000L + number * 10 + (random >>> 61));
        });
    }

    /** A number and one of 65,536 sentences, of 4 to 19 words from a vocabulary of 4,096. */
    private DataStream<Tuple2<Long, String>> text() {
        return Generator.of(
                env,
                rows,
                Types.TUPLE(Types.LONG, Types.STRING),
                number -> Tuple2.of(number, Sentences.ALL[(int) (mix(number) & 0xffff)]));
    }

    private static long hash(Tuple3<Long, Long, Long> row) {
        return (row.f0 * 31 + row.f1) * 31 + row.f2;
    }

    private static final class Sentences {
        static final String[] ALL = new String[1 << 16];

        static {
            Arrays.setAll(ALL, index -> {
                StringBuilder sentence = new StringBuilder();
                for (long word = -4; word < (mix(index) & 15); word++) {
                    long letters = mix(mix(index * 32L + word) & 0xfff);
                    sentence.append(Long.toString(letters >>> (28 + (letters & 15)), 36))
                            .append(' ');
                }
                return sentence.toString();
            });
        }
    }
}
