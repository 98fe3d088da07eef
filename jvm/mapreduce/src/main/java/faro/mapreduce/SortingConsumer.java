package faro.mapreduce;

import faro.core.Cancellation;
import faro.core.DataLostException;
import faro.core.KeyOrder;
import faro.core.PageReader;
import faro.core.PageSorter;
import faro.core.Pages;
import faro.core.Sources;
import java.io.File;
import java.io.IOException;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapreduce.TaskType;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads a reducer's partition from the workers and sorts it.
 *
 * <p>The reducer sees no record until the whole input is proven complete. So after a loss, what was read is dropped,
 * and all is read again once the lost maps have new winners.
 */
final class SortingConsumer<K, V> implements ShuffleConsumerPlugin<K, V> {
    private static final Logger LOG = LoggerFactory.getLogger(SortingConsumer.class);

    private final JobShuffle shuffle;
    private Context<K, V> context;
    private Cancellation progress;
    private InputSorter sorter;
    private boolean hasReportedLoss;

    SortingConsumer(JobShuffle shuffle) {
        this.shuffle = shuffle;
    }

    @Override
    public void init(Context<K, V> context) {
        this.context = context;
        progress = context.getReporter()::progress;
    }

    @Override
    public RawKeyValueIterator run() throws IOException, InterruptedException {
        try {
            Winners winners = new Winners(context);
            while (!tryToRead(winners)) {
                close();
            }
            context.getCopyPhase().complete();
            context.getStatus().setPhase(TaskStatus.Phase.SORT);
            context.getReduceTask().statusUpdate(context.getUmbilical());
            return sorter.sorted();
        } catch (Throwable e) {
            close();
            throw e;
        }
    }

    @Override
    public void close() {
        if (sorter != null) {
            sorter.close();
            sorter = null;
        }
    }

    private boolean tryToRead(Winners winners) throws IOException, InterruptedException {
        List<TaskAttemptID> attempts = winners.await();
        sorter = openSorter();
        try {
            read(attempts);
        } catch (DataLostException e) {
            if (JobSettings.isLocal(context.getJobConf())) {
                throw new IOException("The local runner cannot run maps again: " + e.getMessage(), e);
            }
            if (hasReportedLoss) {
                // The fault may be this node's, and each report uses up an attempt of every map that it names.
                throw new IOException("This attempt has twice found its input lost: " + e.getMessage(), e);
            }
            hasReportedLoss = true;
            LOG.warn("Asking for {} maps to be run again: {}", e.maps().length, e.getMessage());
            context.getFailedShuffleCounter().increment(e.maps().length);
            winners.lose(e.maps());
            return false;
        }
        context.getShuffledMapsCounter().increment(attempts.size());
        context.getMergedMapOutputsCounter().increment(attempts.size());
        return true;
    }

    private void read(List<TaskAttemptID> attempts) throws IOException {
        int partition = context.getReduceId().getTaskID().getId();
        Sources sources = new Sources();
        for (TaskAttemptID attempt : attempts) {
            sources.add(attempt.getTaskID().getId(), JobShuffle.attemptId(attempt), partition, partition + 1);
        }
        BitSet mapsSeen = new BitSet();
        try (PageReader reader = shuffle.client.reader(shuffle.shuffle, sources, progress)) {
            for (int length; (length = reader.next()) > 0; ) {
                byte[] page = reader.page();
                sorter.add(page, length);
                for (int entry = 0; entry < length; entry += Pages.entrySize(Pages.lengthAt(page, entry))) {
                    mapsSeen.set(Pages.tagAt(page, entry));
                }
                // A reducer that seems to stand still is run a second time.
                context.getCopyPhase().set((float) mapsSeen.cardinality() / attempts.size());
            }
            context.getReduceShuffleBytes().increment(reader.stop().bytes);
        }
    }

    private InputSorter openSorter() throws IOException {
        JobConf job = context.getJobConf();
        Optional<KeyOrder> order = NativeSorter.orderOf(job);
        LOG.info("Sorting {} {}", job.getMapOutputKeyClass().getName(), order.isPresent() ? "natively" : "in the JVM");
        if (!order.isPresent()) {
            return new HeapSorter(context);
        }
        Path spill = context.getLocalDirAllocator().getLocalPathForWrite("faro-spill", job);
        File directory = new File(spill.getParent().toUri().getPath());
        PageSorter pages =
                new PageSorter(order.get(), JobSettings.nativeMemory(job, TaskType.REDUCE), directory, progress);
        if (JobSettings.isLocal(job)) {
            // Hadoop does not close this when the reducer throws, and here the JVM lives on.
            LocalJob.of(context.getReduceTask(), job).atEnd(pages::stop);
        }
        return new NativeSorter(pages, context.getSpilledRecordsCounter());
    }
}
