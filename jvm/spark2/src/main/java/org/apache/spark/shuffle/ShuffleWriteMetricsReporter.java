package org.apache.spark.shuffle;

import org.apache.spark.TaskContext;
import org.apache.spark.executor.ShuffleWriteMetrics;

/** Stands in for the class that Spark 3 gives a writer. The jar has it in Faro's own package. */
public final class ShuffleWriteMetricsReporter {
    private final ShuffleWriteMetrics metrics;

    public ShuffleWriteMetricsReporter(TaskContext context) {
        metrics = context.taskMetrics().shuffleWriteMetrics();
    }

    public void incBytesWritten(long amount) {
        metrics.incBytesWritten(amount);
    }

    public void incRecordsWritten(long amount) {
        metrics.incRecordsWritten(amount);
    }

    public void incWriteTime(long amount) {
        metrics.incWriteTime(amount);
    }
}
