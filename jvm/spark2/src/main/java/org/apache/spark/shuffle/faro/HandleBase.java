package org.apache.spark.shuffle.faro;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.shuffle.BaseShuffleHandle;

/** Spark's handle, under one constructor for both jars. */
abstract class HandleBase<K, V, C> extends BaseShuffleHandle<K, V, C> {
    private static final long serialVersionUID = 1;

    HandleBase(int shuffleId, ShuffleDependency<K, V, C> dependency) {
        // Only the writers of Spark's own shuffle read the number of maps.
        super(shuffleId, 0, dependency);
    }
}
