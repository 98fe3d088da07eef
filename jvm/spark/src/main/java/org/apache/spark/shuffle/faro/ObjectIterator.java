package org.apache.spark.shuffle.faro;

import faro.core.EntryStream;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerInstance;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** Reads {@link RecordFormat#STREAM} as one serializer stream, and {@link RecordFormat#BUNDLES} as one per entry. */
final class ObjectIterator extends AbstractIterator<Tuple2<Object, Object>> {
    private final Fetch fetch;
    private final boolean bundled;
    private final SerializerInstance serializer;
    private final TaskContext context;
    private final EntryStream entries;

    /** Null before the first stream. It closes its stream on reaching the end. */
    private Iterator<Tuple2<Object, Object>> records;

    ObjectIterator(Fetch fetch, RecordFormat format, Serializer serializer, TaskContext context) {
        this.fetch = fetch;
        this.bundled = format == RecordFormat.BUNDLES;
        this.serializer = serializer.newInstance();
        this.context = context;
        this.entries = new EntryStream(fetch::nextPage, fetch::page);
    }

    @Override
    public boolean hasNext() {
        while (records == null || !records.hasNext()) {
            if (records != null) {
                requireEnd();
            }
            if (!(bundled ? entries.nextEntry() : records == null && entries.hasBytes())) {
                fetch.finish();
                return false;
            }
            records = serializer.deserializeStream(entries).asKeyValueIterator();
        }
        return true;
    }

    @Override
    public Tuple2<Object, Object> next() {
        if (!hasNext()) {
            throw new NoSuchElementException();
        }
        context.killTaskIfInterrupted();
        fetch.countRecord();
        return records.next();
    }

    /**
     * Spark takes any EOFException from a deserializer for the end, which must not pass for a complete stream. A
     * healthy one finds its end by reading up to it, through any marker that follows the last record.
     */
    private void requireEnd() {
        if (entries.hasBytes()) {
            throw new IllegalStateException(serializer.getClass().getName() + " stopped before the end of its input");
        }
    }
}
