package org.apache.spark.shuffle.faro;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;

/**
 * Spark 2.4's own manager, with the methods of later versions. Spark's calls go to those, and what a subclass does not
 * take for itself goes on to Spark's shuffle.
 */
abstract class ManagerBase extends SortShuffleManager {
    ManagerBase(SparkConf conf) {
        super(SparkRelease.requireServedBy(SparkRelease.SPARK2_JAR, conf));
        EarlySparkHook.install(conf);
    }

    @Override
    public final <K, V, C> ShuffleHandle registerShuffle(
            int shuffleId, int maps, ShuffleDependency<K, V, C> dependency) {
        return registerShuffle(shuffleId, dependency);
    }

    public <K, V, C> ShuffleHandle registerShuffle(int shuffleId, ShuffleDependency<K, V, C> dependency) {
        return super.registerShuffle(shuffleId, dependency.rdd().getNumPartitions(), dependency);
    }

    @Override
    public final <K, V> ShuffleWriter<K, V> getWriter(ShuffleHandle handle, int map, TaskContext context) {
        return getWriter(handle, context.taskAttemptId(), context, new ShuffleWriteMetricsReporter(context));
    }

    public <K, V> ShuffleWriter<K, V> getWriter(
            ShuffleHandle handle, long attempt, TaskContext context, ShuffleWriteMetricsReporter metrics) {
        return super.getWriter(handle, context.partitionId(), context);
    }

    @Override
    public final <K, C> ShuffleReader<K, C> getReader(
            ShuffleHandle handle, int startPartition, int endPartition, TaskContext context) {
        ShuffleReadMetricsReporter metrics = new ShuffleReadMetricsReporter(context);
        return getReader(handle, 0, Integer.MAX_VALUE, startPartition, endPartition, context, metrics);
    }

    /** Spark 2.4 always reads all maps. */
    public <K, C> ShuffleReader<K, C> getReader(
            ShuffleHandle handle,
            int startMap,
            int endMap,
            int startPartition,
            int endPartition,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        return super.getReader(handle, startPartition, endPartition, context);
    }

    /** Called by {@link EarlySparkHook}, which does all that this version needs. */
    final void adapt(SparkEnv env) {}
}
