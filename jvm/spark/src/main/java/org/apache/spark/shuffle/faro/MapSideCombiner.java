package org.apache.spark.shuffle.faro;

import org.apache.spark.Aggregator;
import org.apache.spark.TaskContext;
import org.apache.spark.util.collection.SizeTrackingAppendOnlyMap;
import scala.Function1;
import scala.Function2;
import scala.Product2;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.runtime.AbstractFunction2;

/**
 * Combines a map task's values by key, in Spark's own hash table.
 *
 * <p>When memory is refused the combiners so far are written out instead of spilled to disk. A key may therefore
 * reach its reducer in several combiners, which it merges as it does those of different maps.
 */
final class MapSideCombiner {
    /** Keeps the table far below the most keys that it can hold. */
    private static final long MAX_HEAP = 1L << 30;

    private MapSideCombiner() {}

    static <K, V, C> void combine(
            Iterator<Product2<K, V>> records, Aggregator<K, V, C> aggregator, RecordSink sink, TaskContext context) {
        Merge<V, C> merge = new Merge<>(aggregator);
        try (HeapBudget budget = new HeapBudget(context, MAX_HEAP)) {
            while (records.hasNext()) {
                SizeTrackingAppendOnlyMap<K, C> table = new SizeTrackingAppendOnlyMap<>();
                do {
                    Product2<K, V> record = records.next();
                    merge.value = record._2();
                    table.changeValue(record._1(), merge);
                } while (budget.allows(table.estimateSize()) && records.hasNext());

                for (Iterator<Tuple2<K, C>> combiners = table.iterator(); combiners.hasNext(); ) {
                    Tuple2<K, C> combiner = combiners.next();
                    sink.write(combiner._1(), combiner._2());
                }
                budget.reset();
            }
        }
    }

    /** Adds {@link #value} to a key's combiner, given whether it has one yet. */
    private static final class Merge<V, C> extends AbstractFunction2<Object, C, C> {
        private final Function1<V, C> create;
        private final Function2<C, V, C> add;
        V value;

        Merge(Aggregator<?, V, C> aggregator) {
            create = aggregator.createCombiner();
            add = aggregator.mergeValue();
        }

        @Override
        public C apply(Object exists, C combiner) {
            return (Boolean) exists ? add.apply(combiner, value) : create.apply(value);
        }
    }
}
