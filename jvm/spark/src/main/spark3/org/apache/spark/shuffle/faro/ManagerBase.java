package org.apache.spark.shuffle.faro;

import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.sort.SortShuffleManager;

/** Spark's own manager, with the methods that it has had since 3.1 on 3.0 too. */
abstract class ManagerBase extends SortShuffleManager {
    ManagerBase(SparkConf conf) {
        super(SparkRelease.requireServedBy(SparkRelease.SPARK3_JAR, conf));
        if (!SparkRelease.isAtLeast(3, 1)) {
            EarlySparkHook.install(conf);
        }
    }

    @Override
    public <K, C> ShuffleReader<K, C> getReader(
            ShuffleHandle handle,
            int startMap,
            int endMap,
            int startPartition,
            int endPartition,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        return SparkRelease.isAtLeast(3, 1)
                ? sparksReader(handle, startMap, endMap, startPartition, endPartition, context, metrics)
                : Spark30.sparksReader(this, handle, startMap, endMap, startPartition, endPartition, context, metrics);
    }

    /** Called by {@link EarlySparkHook}. */
    final void adapt(SparkEnv env) throws IllegalAccessException {
        Spark30.redirectReaders(env, this);
    }

    @OnSpark(from = "3.1")
    private <K, C> ShuffleReader<K, C> sparksReader(
            ShuffleHandle handle,
            int startMap,
            int endMap,
            int startPartition,
            int endPartition,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        return super.getReader(handle, startMap, endMap, startPartition, endPartition, context, metrics);
    }
}
