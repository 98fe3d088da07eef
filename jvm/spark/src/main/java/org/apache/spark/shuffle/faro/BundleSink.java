package org.apache.spark.shuffle.faro;

import faro.core.PageWriter;
import faro.core.RecordBuffer;
import java.util.BitSet;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.SerializerInstance;

/**
 * Writes {@link RecordFormat#BUNDLES}: an open serializer stream for each partition that has records waiting.
 *
 * <p>A stream becomes an entry when it is long enough, and all do when together they outgrow their budget.
 */
final class BundleSink implements RecordSink {
    /** Long enough that the class descriptions which open each stream do not count. */
    private static final int BUNDLE_BYTES = 64 << 10;

    private static final long MAX_HEAP = 128 << 20;

    /** A buffer may be half empty, and a stream holds on to objects that it has written. */
    private static final int HEAP_PER_BYTE = 3;

    // What an open stream costs. For other serializers, the guess is a Kryo instance with its buffer.
    private static final int JAVA_STREAM_HEAP = 4 << 10;
    private static final int OTHER_STREAM_HEAP = 256 << 10;

    private final Partitioner partitioner;
    private final SerializerInstance serializer;
    private final PageWriter pages;
    private final HeapBudget budget;
    private final int streamHeap;
    private final Bundle[] bundles;
    private final BitSet open = new BitSet();
    private long heap;
    private long count;

    BundleSink(ShuffleDependency<?, ?, ?> dependency, PageWriter pages, TaskContext context) {
        this.partitioner = dependency.partitioner();
        this.serializer = dependency.serializer().newInstance();
        this.pages = pages;
        this.budget = new HeapBudget(context, MAX_HEAP);
        this.streamHeap = dependency.serializer() instanceof JavaSerializer ? JAVA_STREAM_HEAP : OTHER_STREAM_HEAP;
        this.bundles = new Bundle[partitioner.numPartitions()];
    }

    @Override
    public void write(Object key, Object value) {
        int partition = partitioner.getPartition(key);
        Bundle bundle = bundles[partition];
        if (bundle == null) {
            bundle = new Bundle(serializer);
            bundles[partition] = bundle;
            open.set(partition);
        }
        bundle.stream.writeKey(key, ANY);
        bundle.stream.writeValue(value, ANY);
        count++;

        long charge = streamHeap + (long) HEAP_PER_BYTE * bundle.buffer.size();
        heap += charge - bundle.charge;
        bundle.charge = charge;
        if (bundle.buffer.size() >= BUNDLE_BYTES) {
            emit(partition);
        } else if (!budget.allows(heap)) {
            emitAll();
        }
    }

    @Override
    public long finish() {
        emitAll();
        return count;
    }

    @Override
    public void close() {
        budget.close();
    }

    private void emitAll() {
        for (int partition = open.nextSetBit(0); partition >= 0; partition = open.nextSetBit(partition + 1)) {
            emit(partition);
        }
        budget.reset();
    }

    private void emit(int partition) {
        Bundle bundle = bundles[partition];
        bundles[partition] = null;
        open.clear(partition);
        heap -= bundle.charge;
        bundle.stream.close();
        bundle.buffer.moveTo(pages, partition);
    }

    private static final class Bundle {
        final RecordBuffer buffer = new RecordBuffer();
        final SerializationStream stream;
        long charge;

        Bundle(SerializerInstance serializer) {
            stream = serializer.serializeStream(buffer);
        }
    }
}
