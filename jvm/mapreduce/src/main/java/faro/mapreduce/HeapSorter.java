package faro.mapreduce;

import faro.core.Pages;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Merger;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin.Context;
import org.apache.hadoop.mapreduce.CryptoUtils;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Sorts by the job's own comparator. Its spills are Hadoop's files, compressed and encrypted as the job says. */
final class HeapSorter implements InputSorter {
    private static final Logger LOG = LoggerFactory.getLogger(HeapSorter.class);

    private final Context<?, ?> context;
    private final JobConf job;
    private final FileSystem disk;
    private final long budget;
    private final KeyTable table;
    private final RecordCursor records = new RecordCursor();
    private final List<Path> spills = new ArrayList<>();
    private RawKeyValueIterator sorted;

    HeapSorter(Context<?, ?> context) {
        this.context = context;
        job = context.getJobConf();
        disk = ((LocalFileSystem) context.getLocalFS()).getRaw();
        budget = JobSettings.heapMemory(job, TaskType.REDUCE);
        table = new KeyTable(job, budget, context.getReporter());
    }

    @Override
    public void add(byte[] page, int length) throws IOException {
        for (int entry = 0; entry < length; entry += Pages.entrySize(Pages.lengthAt(page, entry))) {
            records.reset(page, entry + Pages.HEADER, entry + Pages.HEADER + Pages.lengthAt(page, entry));
            while (records.next()) {
                table.add(0, page, records.key, records.keyLength, records.valueLength);
                if (table.isFull()) {
                    spill(table.drain());
                }
            }
        }
    }

    @Override
    @SuppressWarnings("unchecked")
    public RawKeyValueIterator sorted() throws IOException {
        List<KeyTable.Partition> rest = table.drain();
        if (spills.isEmpty() && !rest.isEmpty()) {
            return rest.get(0);
        }
        spill(rest);
        sorted = Merger.merge(
                job,
                disk,
                (Class<Object>) job.getMapOutputKeyClass(),
                (Class<Object>) job.getMapOutputValueClass(),
                context.getCodec(),
                spills.toArray(new Path[0]),
                /* deleteInputs= */ true,
                job.getInt(MRJobConfig.IO_SORT_FACTOR, MRJobConfig.DEFAULT_IO_SORT_FACTOR),
                new Path(context.getReduceId().toString()),
                (RawComparator<Object>) job.getOutputKeyComparator(),
                context.getReporter(),
                /* readsCounter= */ null,
                context.getSpilledRecordsCounter(),
                /* mergePhase= */ null);
        return sorted;
    }

    @Override
    public void close() {
        if (sorted != null) {
            IOUtils.cleanupWithLogger(LOG, sorted::close);
        }
        spills.forEach(spill -> IOUtils.cleanupWithLogger(LOG, () -> disk.delete(spill, false)));
        spills.clear();
    }

    private void spill(List<KeyTable.Partition> partitions) throws IOException {
        for (KeyTable.Partition run : partitions) {
            String name = context.getReduceId() + "/faro-spill-" + spills.size();
            Path path = context.getLocalDirAllocator().getLocalPathForWrite(name, budget, job);
            spills.add(path);
            try (FSDataOutputStream out = CryptoUtils.wrapIfNecessary(job, disk.create(path))) {
                IFile.Writer<Object, Object> writer = new IFile.Writer<>(
                        job, out, null, null, context.getCodec(), context.getSpilledRecordsCounter());
                Merger.writeFile(run, writer, context.getReporter(), job);
                writer.close();
            }
        }
    }
}
