package faro.mapreduce;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import faro.core.Cancellation;
import faro.core.Client;
import faro.core.FaroException;
import faro.core.KeyOrder;
import faro.core.PageSorter;
import faro.core.Pages;
import faro.mapreduce.jobs.Backwards;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.hadoop.io.ByteWritable;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.ShortWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.VIntWritable;
import org.apache.hadoop.io.VLongWritable;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.serializer.WritableSerialization;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Both sorts against Hadoop's comparators, on seeded keys that favour ties, extremes and shared prefixes. */
final class SortersTest {
    private static final int RECORDS = 30_000;

    @TempDir
    File directory;

    @BeforeAll
    static void loadLibrary() {
        new Client("faro.", Collections.emptyMap(), false, 0, 1).close();
    }

    static Stream<Arguments> keys() {
        return Stream.of(
                of(random -> new Text(bytes(random)), null),
                of(random -> new BytesWritable(bytes(random)), null),
                of(random -> new ByteWritable((byte) number(random)), null),
                of(random -> new ShortWritable((short) number(random)), null),
                of(random -> new IntWritable((int) number(random)), null),
                of(random -> new LongWritable(number(random)), null),
                of(random -> new LongWritable(number(random)), LongWritable.DecreasingComparator.class),
                of(random -> new VIntWritable((int) number(random)), null),
                of(random -> new VLongWritable(number(random)), null));
    }

    @ParameterizedTest
    @MethodSource("keys")
    void rustOrdersKnownKeysAsHadoopDoes(Function<Random, Writable> maker, JobConf job) throws IOException {
        Counters.Counter spilled = new Counters().findCounter(TaskCounter.SPILLED_RECORDS);
        KeyOrder order = NativeSorter.orderOf(job).get();
        NativeSorter sorter = new NativeSorter(new PageSorter(order, 0, directory, Cancellation.NONE), spilled);
        List<byte[]> keys = serialize(maker);
        byte[] page = new byte[4096];
        for (int index = 0; index < RECORDS; index++) {
            byte[] key = keys.get(index);
            int start = RecordCursor.putVarint(page, RecordCursor.putVarint(page, Pages.HEADER, key.length), 4);
            int length = start + put(key, index, page, start) - Pages.HEADER;
            ByteBuffer.wrap(page).order(ByteOrder.LITTLE_ENDIAN).putLong(Pages.header(length, 0));
            sorter.add(page, Pages.entrySize(length));
        }
        assertEquals(RECORDS, countSorted(sorter.sorted(), keys, job));
        sorter.close();
        assertTrue(spilled.getValue() >= RECORDS);
    }

    @ParameterizedTest
    @MethodSource("keys")
    void theTableOrdersEachPartitionAndKeepsEveryValue(Function<Random, Writable> maker, JobConf job)
            throws IOException {
        KeyTable table = new KeyTable(job, Long.MAX_VALUE, () -> {});
        List<byte[]> keys = serialize(maker);
        byte[] record = new byte[4096];
        for (int index = 0; index < RECORDS; index++) {
            put(keys.get(index), index, record, 0);
            table.add(index % 3 * 2, record, 0, keys.get(index).length, 4);
        }
        List<Integer> partitions = new ArrayList<>();
        for (KeyTable.Partition records : table.drain()) {
            partitions.add(records.partition / 2 - partitions.size());
            assertEquals(RECORDS / 3, countSorted(records, keys, job));
        }
        assertEquals(Collections.nCopies(3, 0), partitions);
        assertTrue(table.drain().isEmpty());
    }

    @Test
    void subclassesAndOtherSerializationsAreLeftToTheJvm() {
        assertFalse(NativeSorter.orderOf(job(Text.class, Backwards.class)).isPresent());
        assertFalse(NativeSorter.orderOf(job(OwnKey.class, null)).isPresent());
        assertFalse(NativeSorter.orderOf(job(OwnKey.class, BytesWritable.Comparator.class))
                .isPresent());
        assertFalse(NativeSorter.orderOf(job(Text.class, BytesWritable.Comparator.class))
                .isPresent());
        JobConf job = job(Text.class, null);
        job.set("io.serializations", OwnSerialization.class.getName());
        assertFalse(NativeSorter.orderOf(job).isPresent());
    }

    @Test
    void anInterruptEndsTheWaitForASort() {
        PageSorter sorter = new PageSorter(KeyOrder.SIGNED, 0, directory, Cancellation.NONE);
        Thread.currentThread().interrupt();
        assertThrows(FaroException.class, sorter::next);
        assertTrue(Thread.interrupted());
        sorter.stop();
        assertTrue(assertThrows(FaroException.class, sorter::next).getMessage().contains("closed"));
    }

    public static final class OwnKey extends BytesWritable {}

    public static final class OwnSerialization extends WritableSerialization {}

    private static Arguments of(Function<Random, Writable> maker, Class<?> comparator) {
        return Arguments.of(maker, job(maker.apply(new Random(0)).getClass(), comparator));
    }

    private static JobConf job(Class<?> key, Class<?> comparator) {
        JobConf job = new JobConf(false);
        job.setMapOutputKeyClass(key);
        if (comparator != null) {
            job.set(MRJobConfig.KEY_COMPARATOR, comparator.getName());
        }
        return job;
    }

    private static byte[] bytes(Random random) {
        byte[] bytes = new byte[random.nextInt(random.nextInt(8) == 0 ? 400 : 12)];
        for (int at = random.nextInt(bytes.length + 1); at < bytes.length; at++) {
            bytes[at] = new byte[] {0, 1, 127, -128, -1}[random.nextInt(5)];
        }
        return bytes;
    }

    private static long number(Random random) {
        long edge = (random.nextBoolean() ? 1L : -1L) << random.nextInt(64);
        return random.nextBoolean() ? edge + random.nextInt(3) - 1 : random.nextLong() >> random.nextInt(64);
    }

    private static List<byte[]> serialize(Function<Random, Writable> maker) throws IOException {
        Random random = new Random(1);
        List<byte[]> keys = new ArrayList<>();
        while (keys.size() < RECORDS) {
            DataOutputBuffer key = new DataOutputBuffer();
            maker.apply(random).write(key);
            keys.add(Arrays.copyOf(key.getData(), key.getLength()));
        }
        return keys;
    }

    /** Writes the key, and its index as the value, and returns their length. */
    private static int put(byte[] key, int index, byte[] into, int at) {
        ByteBuffer.wrap(into, at, key.length + 4).put(key).putInt(index);
        return key.length + 4;
    }

    /** Checks that keys never fall and that each is the one that its value names, and strikes those off. */
    private static int countSorted(RawKeyValueIterator records, List<byte[]> keys, JobConf job) throws IOException {
        RawComparator<?> comparator = job.getOutputKeyComparator();
        int count = 0;
        for (byte[] last = null; records.next(); count++) {
            byte[] key = keys.set(records.getValue().readInt(), null);
            DataInputBuffer found = records.getKey();
            assertEquals(
                    ByteBuffer.wrap(key), ByteBuffer.wrap(found.getData(), found.getPosition(), found.available()));
            assertTrue(last == null || comparator.compare(last, 0, last.length, key, 0, key.length) <= 0);
            last = key;
        }
        return count;
    }
}
