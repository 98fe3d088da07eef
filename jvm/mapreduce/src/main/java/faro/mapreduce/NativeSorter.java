package faro.mapreduce;

import faro.core.KeyOrder;
import faro.core.PageSorter;
import java.util.Optional;
import org.apache.hadoop.io.ByteWritable;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.ShortWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.VIntWritable;
import org.apache.hadoop.io.VLongWritable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.WritableSerialization;
import org.apache.hadoop.mapred.Counters.Counter;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RawKeyValueIterator;

/** Sorts in Rust, for the key and comparator classes whose order Rust knows. */
final class NativeSorter extends RawRecords implements InputSorter {
    private static final Known[] KNOWN = {
        new Known(Text.class, Text.Comparator.class, KeyOrder.BYTES_AFTER_VAR_INT),
        new Known(BytesWritable.class, BytesWritable.Comparator.class, KeyOrder.BYTES_AFTER_INT),
        new Known(ByteWritable.class, ByteWritable.Comparator.class, KeyOrder.SIGNED),
        new Known(ShortWritable.class, ShortWritable.Comparator.class, KeyOrder.SIGNED),
        new Known(IntWritable.class, IntWritable.Comparator.class, KeyOrder.SIGNED),
        new Known(LongWritable.class, LongWritable.Comparator.class, KeyOrder.SIGNED),
        new Known(LongWritable.class, LongWritable.DecreasingComparator.class, KeyOrder.SIGNED_DESCENDING),
        new Known(VIntWritable.class, WritableComparator.class, KeyOrder.VAR_INT),
        new Known(VLongWritable.class, WritableComparator.class, KeyOrder.VAR_INT),
    };

    private final PageSorter sorter;
    private final Counter spilledRecords;
    private final RecordCursor records = new RecordCursor();
    private long bytesAdded;
    private long bytesRead;

    NativeSorter(PageSorter sorter, Counter spilledRecords) {
        this.sorter = sorter;
        this.spilledRecords = spilledRecords;
    }

    /** The job's order, if its classes are exactly those known. A subclass, such as Hive's key, may differ. */
    static Optional<KeyOrder> orderOf(JobConf job) {
        Class<?> key = job.getMapOutputKeyClass();
        RawComparator<?> comparator = job.getOutputKeyComparator();
        for (Known known : KNOWN) {
            if (known.key == key
                    && known.comparator == comparator.getClass()
                    && ((WritableComparator) comparator).getKeyClass() == key
                    && new SerializationFactory(job).getSerialization(key).getClass() == WritableSerialization.class) {
                return Optional.of(known.order);
            }
        }
        return Optional.empty();
    }

    @Override
    public void add(byte[] page, int length) {
        sorter.add(page, length);
        bytesAdded += length;
    }

    @Override
    public RawKeyValueIterator sorted() {
        turnPage();
        return this;
    }

    @Override
    public boolean next() {
        if (!records.next() && !(turnPage() && records.next())) {
            return false;
        }
        key.reset(records.bytes, records.key, records.keyLength);
        value.reset(records.bytes, records.key + records.keyLength, records.valueLength);
        return true;
    }

    @Override
    public void close() {
        spilledRecords.increment(sorter.stop());
    }

    private boolean turnPage() {
        byte[] page = sorter.next();
        records.reset(page, 0, page.length);
        progress.set(page.length == 0 ? 1 : (float) bytesRead / bytesAdded);
        bytesRead += page.length;
        return page.length > 0;
    }

    private static final class Known {
        final Class<?> key;
        final Class<?> comparator;
        final KeyOrder order;

        Known(Class<?> key, Class<?> comparator, KeyOrder order) {
            this.key = key;
            this.comparator = comparator;
            this.order = order;
        }
    }
}
