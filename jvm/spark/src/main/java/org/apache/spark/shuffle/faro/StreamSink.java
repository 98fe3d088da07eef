package org.apache.spark.shuffle.faro;

import faro.core.PageWriter;
import faro.core.RecordBuffer;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.serializer.SerializationStream;

/** Writes {@link RecordFormat#STREAM}: one serializer stream, cut after each record. */
final class StreamSink implements RecordSink {
    private final RecordBuffer buffer = new RecordBuffer();
    private final Partitioner partitioner;
    private final PageWriter pages;
    private final SerializationStream stream;
    private long count;

    StreamSink(ShuffleDependency<?, ?, ?> dependency, PageWriter pages) {
        this.partitioner = dependency.partitioner();
        this.pages = pages;
        this.stream = dependency.serializer().newInstance().serializeStream(buffer);
    }

    @Override
    public void write(Object key, Object value) {
        int partition = partitioner.getPartition(key);
        stream.writeKey(key, ANY);
        stream.writeValue(value, ANY);
        stream.flush();
        buffer.moveTo(pages, partition);
        count++;
    }

    @Override
    public long finish() {
        return count;
    }

    @Override
    public void close() {
        stream.close();
    }
}
