package org.apache.spark.shuffle.faro;

import faro.core.Client;
import org.apache.spark.Aggregator;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import scala.Product2;
import scala.collection.Iterator;

/** Reads one range of a shuffle, then aggregates and orders it with the classes that Spark's own reader uses. */
final class FaroShuffleReader<K, C> implements ShuffleReader<K, C> {
    private final Client client;
    private final LocalFiles files;
    private final FaroShuffleHandle<K, Object, C> handle;
    private final ReadRange range;
    private final TaskContext context;
    private final ShuffleReadMetricsReporter metrics;

    FaroShuffleReader(
            Client client,
            LocalFiles files,
            FaroShuffleHandle<K, Object, C> handle,
            ReadRange range,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        this.client = client;
        this.files = files;
        this.handle = handle;
        this.range = range;
        this.context = context;
        this.metrics = metrics;
    }

    @Override
    public Iterator<Product2<K, C>> read() {
        ShuffleDependency<K, Object, C> dependency = handle.dependency();
        // Fetching starts here rather than at the first record, so that both sides of a join overlap.
        Fetch fetch = handle.isLocal()
                ? Fetch.fromFiles(client, handle.shuffle(), new LocalRead(files, range), context, metrics)
                : Fetch.fromWorkers(client, handle.shuffle(), range, context, metrics);
        if (handle.format() == RecordFormat.ROWS) {
            return cast(new RowIterator(fetch, Rows.fields(dependency.serializer()), context));
        }

        Iterator<Product2<K, C>> records =
                cast(new ObjectIterator(fetch, handle.format(), dependency.serializer(), context));
        if (dependency.aggregator().isEmpty() && dependency.keyOrdering().isEmpty()) {
            return records;
        }
        if (dependency.aggregator().isDefined()) {
            Aggregator<K, Object, C> aggregator = dependency.aggregator().get();
            records = cast(
                    dependency.mapSideCombine()
                            ? aggregator.combineCombinersByKey(records, context)
                            : aggregator.combineValuesByKey(
                                    FaroShuffleReader.<Product2<K, Object>>cast(records), context));
        }
        if (dependency.keyOrdering().isDefined()) {
            records = new SortedIterator<>(
                    SparkVersion.sorter(context, dependency.keyOrdering(), dependency.serializer()), records, context);
        }
        return new InterruptibleIterator<>(context, records);
    }

    /** Scala's iterators are covariant, which Java cannot see. */
    @SuppressWarnings("unchecked")
    private static <T> Iterator<T> cast(Iterator<?> records) {
        return (Iterator<T>) records;
    }
}
