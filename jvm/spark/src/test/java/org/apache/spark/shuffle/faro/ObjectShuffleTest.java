package org.apache.spark.shuffle.faro;

import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.EOFException;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import scala.Tuple2;

/** Shuffles of JVM objects that PySpark cannot express, through a real worker and with little memory. */
class ObjectShuffleTest {
    private final AtomicLong recordsWritten = new AtomicLong();
    private final AtomicLong recordsRead = new AtomicLong();
    private Worker worker;
    private JavaSparkContext spark;
    private RecordFormat format;

    @BeforeEach
    void startWorker(@TempDir Path directory) throws Exception {
        worker = new Worker(directory);
    }

    @AfterEach
    void stop() throws InterruptedException {
        if (spark != null) {
            spark.close();
        }
        worker.kill();
    }

    @ParameterizedTest
    @EnumSource(names = {"STREAM", "BUNDLES"})
    void combinersPushedForLackOfMemoryAreMergedByTheReducer(RecordFormat format) throws Exception {
        start(format);
        int keys = 400_000;
        JavaPairRDD<Integer, String> combined = numbers(2 * keys, 1)
                .mapToPair(pair -> new Tuple2<>(pair._1() % keys, 1))
                .combineByKey(one -> "x", (text, one) -> text + "x", String::concat, 3);
        assertEquals(
                keys,
                throughFaro(combined).filter(pair -> pair._2().equals("xx")).count());

        spark.sc().listenerBus().waitUntilEmpty();
        assertTrue(recordsWritten.get() > keys, "the map never ran out of memory");
        assertEquals(recordsWritten.get(), recordsRead.get());
    }

    @ParameterizedTest
    @EnumSource(names = {"STREAM", "BUNDLES"})
    void keysComeOutInOrder(RecordFormat format) {
        start(format);
        JavaPairRDD<Integer, Integer> scattered =
                numbers(50_021, 3).mapToPair(pair -> new Tuple2<>(pair._1() * 7919 % 50_021, 0));
        assertEquals(
                IntStream.range(0, 50_021).boxed().collect(toList()),
                throughFaro(scattered.sortByKey(true, 4)).keys().collect());
    }

    @ParameterizedTest
    @EnumSource(names = {"STREAM", "BUNDLES"})
    void aRecordLongerThanAnEntryArrivesWhole(RecordFormat format) {
        start(format);
        JavaPairRDD<Integer, byte[]> noise = numbers(5, 2).mapValues(ObjectShuffleTest::noise);
        List<Tuple2<Integer, byte[]>> records =
                throughFaro(noise.partitionBy(new HashPartitioner(2))).collect();
        assertEquals(5, records.size());
        records.forEach(record -> assertArrayEquals(noise(record._1()), record._2()));
    }

    @Test
    void tenThousandOpenStreamsOutgrowTheirBudgetAndLoseNothing() {
        start(RecordFormat.BUNDLES);
        JavaPairRDD<Integer, Integer> spread = throughFaro(numbers(30_000, 1).partitionBy(new HashPartitioner(10_000)));
        assertEquals(Arrays.asList(9_999, 19_999, 29_999), spread.values().collectPartitions(new int[] {9_999})[0]);
        assertEquals(30_000, spread.coalesce(2).count());
    }

    @Test
    void aDeserializerThatStopsInsideABundleFailsTheTask() {
        start(RecordFormat.BUNDLES);
        JavaPairRDD<Integer, Fragile> values = numbers(10, 1).mapValues(i -> new Fragile(i == 4));
        JavaPairRDD<Integer, Fragile> shuffled = throughFaro(values.partitionBy(new HashPartitioner(1)));
        String message = assertThrows(SparkException.class, shuffled::count).getMessage();
        assertTrue(message.contains("stopped before the end of its input"), message);
    }

    @Test
    void aBundleThatEndsInAResetIsComplete() {
        start(RecordFormat.BUNDLES);
        // Java's serializer writes a reset after every hundredth object, and a record is two.
        for (int count : new int[] {49, 50, 51, 100}) {
            assertEquals(
                    count,
                    throughFaro(numbers(count, 1).partitionBy(new HashPartitioner(1)))
                            .count());
        }
    }

    @Test
    void aShuffleThatNeverRanIsReleasedOnceNothingRefersToIt() {
        start(RecordFormat.STREAM);
        FaroShuffleManager manager = (FaroShuffleManager) spark.env().shuffleManager();
        JavaPairRDD<Integer, Integer> kept = planShuffle();
        planShuffle();
        int dropped = 1;
        assertTrue(manager.stores(dropped));
        for (int tries = 0; tries < 50 && manager.stores(dropped); tries++) {
            System.gc();
            planShuffle();
        }
        assertFalse(manager.stores(dropped));
        assertTrue(manager.stores(0));
        assertEquals(10, kept.count());
    }

    private JavaPairRDD<Integer, Integer> planShuffle() {
        return throughFaro(numbers(10, 1).partitionBy(new HashPartitioner(2)));
    }

    private static final class Fragile implements Serializable {
        private static final long serialVersionUID = 1;
        private final boolean breaks;

        Fragile(boolean breaks) {
            this.breaks = breaks;
        }

        private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
            in.defaultReadObject();
            if (breaks) {
                throw new EOFException();
            }
        }
    }

    private static byte[] noise(int seed) {
        byte[] bytes = new byte[seed == 3 ? (5 << 20) + 3 : seed];
        new Random(seed).nextBytes(bytes);
        return bytes;
    }

    private JavaPairRDD<Integer, Integer> numbers(int count, int maps) {
        return spark.parallelize(IntStream.range(0, maps).boxed().collect(toList()), maps)
                .flatMapToPair(map -> IntStream.range(0, count)
                        .filter(i -> i % maps == map)
                        .mapToObj(i -> new Tuple2<>(i, i))
                        .iterator());
    }

    private <K, V> JavaPairRDD<K, V> throughFaro(JavaPairRDD<K, V> shuffled) {
        ShuffleDependency<?, ?, ?> dependency =
                (ShuffleDependency<?, ?, ?>) shuffled.rdd().dependencies().head();
        assertEquals(format, FaroShuffleHandle.of(dependency.shuffleHandle()).format());
        return shuffled;
    }

    private void start(RecordFormat format) {
        this.format = format;
        String serializer = format == RecordFormat.STREAM ? "KryoSerializer" : "JavaSerializer";
        spark = new JavaSparkContext(worker.sparkConf()
                .set("spark.serializer", "org.apache.spark.serializer." + serializer)
                .set("spark.testing.memory", Integer.toString(12 << 20))
                .set("spark.testing.reservedMemory", "0")
                .set("spark.unsafe.exceptionOnMemoryLeak", "true"));
        spark.setLogLevel("WARN");
        spark.sc().addSparkListener(new SparkListener() {
            @Override
            public void onTaskEnd(SparkListenerTaskEnd task) {
                recordsWritten.addAndGet(
                        task.taskMetrics().shuffleWriteMetrics().recordsWritten());
                recordsRead.addAndGet(task.taskMetrics().shuffleReadMetrics().recordsRead());
            }
        });
    }
}
