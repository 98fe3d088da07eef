package faro.mapreduce;

import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;

/** Sorted records, whose {@code next} points two buffers at bytes that lie elsewhere. */
abstract class RawRecords implements RawKeyValueIterator {
    final DataInputBuffer key = new DataInputBuffer();
    final DataInputBuffer value = new DataInputBuffer();
    final Progress progress = new Progress();

    @Override
    public final DataInputBuffer getKey() {
        return key;
    }

    @Override
    public final DataInputBuffer getValue() {
        return value;
    }

    @Override
    public final Progress getProgress() {
        return progress;
    }

    @Override
    public void close() {}
}
