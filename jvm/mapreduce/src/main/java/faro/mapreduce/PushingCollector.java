package faro.mapreduce;

import faro.core.Destination;
import faro.core.PageWriter;
import faro.core.TaskMemory;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.mapred.Counters.Counter;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.Task.CombinerRunner;
import org.apache.hadoop.mapred.Task.TaskReporter;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.TaskType;

/**
 * Pushes a map's records as they come, unsorted. With a combiner they first gather in a {@link KeyTable}, and the
 * combiner sees what it would under Hadoop's own collector: one partition at a time, in the order of its keys.
 *
 * <p>Once a record that it took may have been lost, {@link #flush} fails, even if the mapper caught the exception.
 */
final class PushingCollector<K, V> implements MapOutputCollector<K, V> {
    /** The client already bounds each writer, and Hadoop keeps no account of memory. */
    private static final TaskMemory UNACCOUNTED = new TaskMemory() {
        @Override
        public long acquire(long bytes) {
            return bytes;
        }

        @Override
        public void release(long bytes) {}
    };

    private final JobShuffle shuffle;

    private MapTask task;
    private TaskReporter reporter;
    private RecordSerializer<K, V> record;
    private Counter outputRecords;
    private Counter outputBytes;
    private PageWriter writer;

    // Null without a combiner.
    private CombinerRunner<K, V> combiner;
    private KeyTable table;

    private Throwable failure;
    private boolean closed;

    PushingCollector(JobShuffle shuffle) {
        this.shuffle = shuffle;
    }

    @Override
    public void init(Context context) throws IOException, ClassNotFoundException {
        JobConf job = context.getJobConf();
        task = context.getMapTask();
        reporter = context.getReporter();
        record = new RecordSerializer<>(job);
        outputRecords = reporter.getCounter(TaskCounter.MAP_OUTPUT_RECORDS);
        outputBytes = reporter.getCounter(TaskCounter.MAP_OUTPUT_BYTES);
        Counter combined = reporter.getCounter(TaskCounter.COMBINE_INPUT_RECORDS);
        combiner = CombinerRunner.create(job, task.getTaskID(), combined, reporter, null);
        table = combiner == null ? null : new KeyTable(job, JobSettings.heapMemory(job, TaskType.MAP), reporter);
        TaskAttemptID attempt = task.getTaskID();
        writer = shuffle.client.writer(
                shuffle.shuffle,
                attempt.getTaskID().getId(),
                JobShuffle.attemptId(attempt),
                Destination.NONE,
                UNACCOUNTED,
                reporter::progress);
    }

    /** Streaming and multithreaded mappers call this from threads of their own. */
    @Override
    public synchronized void collect(K key, V value, int partition) throws IOException, InterruptedException {
        reporter.progress();
        requireOpen();
        if (partition < 0 || partition >= shuffle.shuffle.partitions) {
            throw new IOException("Illegal partition for " + key + " (" + partition + ")");
        }
        record.serialize(key, value);
        outputRecords.increment(1);
        outputBytes.increment(record.size());
        try {
            if (table == null) {
                record.writeTo(writer, partition);
            } else {
                record.addTo(table, partition);
                if (table.isFull()) {
                    combine();
                }
            }
        } catch (Throwable e) {
            failure = e;
            throw e;
        }
    }

    @Override
    public synchronized void flush() throws IOException, InterruptedException {
        try {
            requireOpen();
            if (table != null) {
                combine();
            }
            reporter.getCounter(TaskCounter.MAP_OUTPUT_MATERIALIZED_BYTES).increment(writer.finish().bytes);
            task.getSortPhase().complete();
            leaveEmptyOutput();
        } finally {
            // After a failed flush, the new API never closes.
            close();
        }
    }

    @Override
    public synchronized void close() {
        closed = true;
        table = null;
        writer.close();
    }

    private void requireOpen() throws IOException {
        if (failure != null) {
            throw new IOException("The map's output is incomplete: " + failure, failure);
        }
        if (closed) {
            throw new IOException("The map's output is closed");
        }
    }

    private void combine() throws IOException, InterruptedException {
        Counter combined = reporter.getCounter(TaskCounter.COMBINE_OUTPUT_RECORDS);
        for (KeyTable.Partition records : table.drain()) {
            try {
                combiner.combine(records, (key, value) -> {
                    record.serialize(key, value);
                    record.writeTo(writer, records.partition);
                    combined.increment(1);
                });
            } catch (ClassNotFoundException e) {
                throw new IOException("The combiner cannot be run", e);
            }
        }
    }

    /** Hadoop looks for the file to report its size, and logs a stack trace if there is none. */
    private void leaveEmptyOutput() throws IOException {
        File file = new File(
                task.getMapOutputFile().getOutputFileForWrite(0).toUri().getPath());
        Files.createDirectories(file.toPath().getParent());
        Files.write(file.toPath(), new byte[0]);
    }
}
