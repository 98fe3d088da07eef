package org.apache.spark.shuffle.faro;

import faro.core.Client;
import faro.core.DataLostException;
import faro.core.Inputs;
import faro.core.PageReader;
import faro.core.ReadStats;
import faro.core.Shuffle;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.util.TaskCompletionListener;

/**
 * A reader's pages as a Spark task sees them: failures become Spark's, metrics are reported, and it ends with the task.
 *
 * <p>The task may end on another thread than the one reading, as it does under PySpark.
 */
final class Fetch implements TaskCompletionListener {
    private final PageReader pages;
    private final ReadRange range;
    // Not the inputs themselves, since a task keeps each of its readers until it ends.
    private final long fingerprint;
    private final TaskContext context;
    private final ShuffleReadMetricsReporter metrics;

    private long records;
    private long reportedRecords;
    private boolean finished;

    private Fetch(
            PageReader pages,
            ReadRange range,
            long fingerprint,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        this.pages = pages;
        this.range = range;
        this.fingerprint = fingerprint;
        this.context = context;
        this.metrics = metrics;
    }

    static Fetch start(
            Client client, Shuffle shuffle, ReadRange range, TaskContext context, ShuffleReadMetricsReporter metrics) {
        Inputs inputs = range.inputs();
        PageReader pages = client.reader(shuffle, inputs, context::killTaskIfInterrupted);
        Fetch fetch = new Fetch(pages, range, inputs.fingerprint(), context, metrics);
        context.addTaskCompletionListener(fetch);
        return fetch;
    }

    /** As {@link PageReader#next}. */
    int nextPage() {
        reportRecords();
        try {
            return pages.next();
        } catch (DataLostException e) {
            throw Failures.fetchFailed(range, fingerprint, context, e);
        }
    }

    byte[] page() {
        return pages.page();
    }

    void countRecord() {
        records++;
    }

    /** Stops fetching and reports the metrics, once. */
    synchronized void finish() {
        if (!finished) {
            reportRecords();
            finished = true;
            ReadStats stats = pages.stop();
            metrics.incRemoteBlocksFetched(stats.blocks);
            metrics.incRemoteBytesRead(stats.bytes);
            metrics.incFetchWaitTime(stats.waitedMillis);
            context.taskMetrics().mergeShuffleReadMetrics();
        }
    }

    @Override
    public void onTaskCompletion(TaskContext ended) {
        finish();
        pages.close();
    }

    private synchronized void reportRecords() {
        long total = records;
        if (!finished && total > reportedRecords) {
            metrics.incRecordsRead(total - reportedRecords);
            reportedRecords = total;
        }
    }
}
