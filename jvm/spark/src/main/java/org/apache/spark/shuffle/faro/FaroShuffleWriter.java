package org.apache.spark.shuffle.faro;

import faro.core.Client;
import faro.core.Destination;
import faro.core.MapOutput;
import faro.core.PageWriter;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.storage.BlockManagerId;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/**
 * Writes one map task's output.
 *
 * <p>All native state and any temporary file live and die inside {@link #write}, on the task's thread, so nothing
 * depends on Spark calling {@link #stop}, which it does not after an {@link Error}.
 */
final class FaroShuffleWriter<K, V> extends ShuffleWriter<K, V> {
    private final Client client;
    private final LocalFiles files;
    private final FaroShuffleHandle<K, V, ?> handle;
    private final long mapId;
    private final TaskContext context;
    private final ShuffleWriteMetricsReporter metrics;

    private MapOutput output;
    private long[] sizes;

    FaroShuffleWriter(
            Client client,
            LocalFiles files,
            FaroShuffleHandle<K, V, ?> handle,
            long mapId,
            TaskContext context,
            ShuffleWriteMetricsReporter metrics) {
        this.client = client;
        this.files = files;
        this.handle = handle;
        // Workers need an id that no other attempt has, whichever one the caller chose.
        this.mapId = handle.isLocal() ? SparkBlocks.fileId(mapId, context.partitionId()) : context.taskAttemptId();
        this.context = context;
        this.metrics = metrics;
    }

    @Override
    public void write(Iterator<Product2<K, V>> records) {
        if (!handle.isLocal()) {
            write(records, Destination.NONE);
            sizes = output.weights;
            return;
        }
        try (LocalFiles.Pending file = files.create(handle.shuffleId(), mapId)) {
            write(records, file.destination());
            long began = System.nanoTime();
            if (!files.namesAttempts) {
                EarlierAttempt.removeIfDamaged(client, files.resolver, handle, mapId, context);
            }
            sizes = file.commit(output);
            metrics.incWriteTime(System.nanoTime() - began);
        }
    }

    @Override
    public Option<MapStatus> stop(boolean success) {
        if (!success) {
            return Option.empty();
        }
        BlockManagerId location =
                handle.isLocal() ? SparkEnv.get().blockManager().shuffleServerId() : MapLocation.ID;
        return Option.apply(SparkVersion.mapStatus(location, sizes, mapId, output.digest));
    }

    @SuppressWarnings("MissingOverride") // Spark has had this method since 3.2.
    public long[] getPartitionLengths() {
        return handle.isLocal() ? output.lengths : sizes;
    }

    private void write(Iterator<Product2<K, V>> records, Destination destination) {
        WriterMemory memory = new WriterMemory(context.taskMemoryManager());
        try (PageWriter pages = client.writer(
                handle.shuffle(), context.partitionId(), mapId, destination, memory, context::killTaskIfInterrupted)) {
            memory.spillFrom(pages);
            long count = handle.format() == RecordFormat.ROWS
                    ? Rows.write(records, handle.dependency(), pages)
                    : serialize(records, handle.dependency(), pages);
            output = pages.finish();
            // Adaptive execution plans from this count, so it has to go through the reporter that Spark gave.
            metrics.incRecordsWritten(count);
            metrics.incBytesWritten(output.bytes);
            metrics.incWriteTime(output.busyNanos);
            context.taskMetrics().incPeakExecutionMemory(memory.peak());
            context.taskMetrics().incMemoryBytesSpilled(output.spilledRawBytes);
            context.taskMetrics().incDiskBytesSpilled(output.spilledBytes);
        }
    }

    private long serialize(Iterator<Product2<K, V>> records, ShuffleDependency<K, V, ?> dependency, PageWriter pages) {
        try (RecordSink sink = handle.format() == RecordFormat.STREAM
                ? new StreamSink(dependency, pages)
                : new BundleSink(dependency, pages, context)) {
            if (dependency.mapSideCombine()) {
                MapSideCombiner.combine(records, dependency.aggregator().get(), sink, context);
            } else {
                while (records.hasNext()) {
                    Product2<K, V> record = records.next();
                    sink.write(record._1(), record._2());
                }
            }
            return sink.finish();
        }
    }
}
