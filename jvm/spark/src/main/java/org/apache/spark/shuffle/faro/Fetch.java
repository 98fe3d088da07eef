package org.apache.spark.shuffle.faro;

import faro.core.Client;
import faro.core.DataLostException;
import faro.core.Inputs;
import faro.core.PageReader;
import faro.core.ReadStats;
import faro.core.Shuffle;
import java.util.function.Function;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.util.TaskCompletionListener;

/**
 * A reader's pages as a Spark task sees them: failures become Spark's, metrics are reported, and it ends with the task.
 *
 * <p>The task may end on another thread than the one reading, as it does under PySpark.
 */
final class Fetch implements TaskCompletionListener {
    private final PageReader pages;
    private final TaskContext context;
    private final ShuffleReadMetricsReporter metrics;
    private final boolean countsRemote;

    /** Null once the input has ended, since a task keeps each of its readers until it ends. */
    private Function<DataLostException, FetchFailedException> describe;

    private long records;
    private long reportedRecords;
    private boolean finished;

    private Fetch(
            PageReader pages,
            Function<DataLostException, FetchFailedException> describe,
            boolean countsRemote,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        this.pages = pages;
        this.describe = describe;
        this.countsRemote = countsRemote;
        this.context = context;
        this.metrics = metrics;
    }

    static Fetch fromWorkers(
            Client client, Shuffle shuffle, ReadRange range, TaskContext context, ShuffleReadMetricsReporter metrics) {
        Inputs inputs = range.inputs();
        long fingerprint = inputs.fingerprint();
        PageReader pages = client.reader(shuffle, inputs, context::killTaskIfInterrupted);
        Fetch fetch = new Fetch(pages, loss -> Failures.describe(range, fingerprint, loss), true, context, metrics);
        context.addTaskCompletionListener(fetch);
        return fetch;
    }

    static Fetch fromFiles(
            Client client, Shuffle shuffle, LocalRead read, TaskContext context, ShuffleReadMetricsReporter metrics) {
        PageReader pages = client.reader(shuffle, read.inputs(), context::killTaskIfInterrupted);
        Fetch fetch = new Fetch(pages, read::describe, !SparkFetcher.COUNTS_BLOCKS, context, metrics);
        context.addTaskCompletionListener(fetch);
        read.start(pages.feed(), context, metrics);
        return fetch;
    }

    /** As {@link PageReader#next}. */
    int nextPage() {
        reportRecords();
        try {
            int length = pages.next();
            if (length == 0) {
                describe = null;
            }
            return length;
        } catch (DataLostException e) {
            throw Failures.fetchFailed(describe.apply(e), context);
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
            if (countsRemote) {
                metrics.incRemoteBlocksFetched(stats.blocks - stats.localBlocks);
                metrics.incRemoteBytesRead(stats.bytes - stats.localBytes);
            }
            metrics.incLocalBlocksFetched(stats.localBlocks);
            metrics.incLocalBytesRead(stats.localBytes);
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
