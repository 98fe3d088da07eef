package org.apache.spark.shuffle;

import org.apache.spark.TaskContext;
import org.apache.spark.executor.TempShuffleReadMetrics;

/** Stands in for the class that Spark 3 gives a reader. The jar has it in Faro's own package. */
public final class ShuffleReadMetricsReporter {
    private final TempShuffleReadMetrics metrics;

    public ShuffleReadMetricsReporter(TaskContext context) {
        metrics = context.taskMetrics().createTempShuffleReadMetrics();
    }

    public void incRemoteBlocksFetched(long amount) {
        metrics.incRemoteBlocksFetched(amount);
    }

    public void incRemoteBytesRead(long amount) {
        metrics.incRemoteBytesRead(amount);
    }

    public void incLocalBlocksFetched(long amount) {
        metrics.incLocalBlocksFetched(amount);
    }

    public void incLocalBytesRead(long amount) {
        metrics.incLocalBytesRead(amount);
    }

    public void incFetchWaitTime(long amount) {
        metrics.incFetchWaitTime(amount);
    }

    public void incRecordsRead(long amount) {
        metrics.incRecordsRead(amount);
    }
}
