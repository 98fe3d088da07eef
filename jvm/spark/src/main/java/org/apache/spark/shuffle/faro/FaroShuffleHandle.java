package org.apache.spark.shuffle.faro;

import faro.core.Shuffle;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.shuffle.BaseShuffleHandle;

/** Marks a shuffle as Faro's, and carries to each task what the driver decided about it. */
final class FaroShuffleHandle<K, V, C> extends BaseShuffleHandle<K, V, C> {
    private static final long serialVersionUID = 1;

    final Shuffle shuffle;
    final RecordFormat format;

    FaroShuffleHandle(int shuffleId, ShuffleDependency<K, V, C> dependency, Shuffle shuffle, RecordFormat format) {
        super(shuffleId, dependency);
        this.shuffle = shuffle;
        this.format = format;
    }
}
