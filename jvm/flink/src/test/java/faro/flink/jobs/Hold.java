package faro.flink.jobs;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;

/** Holds tasks at a gate of harness/gates.py, whose folder is given. With no folder it holds none. */
final class Hold<T> extends RichMapFunction<T, T> {
    private static final long serialVersionUID = 1;

    private final String folder;
    private final long stragglerAfter;
    private transient long seen;

    private Hold(String folder, long stragglerAfter) {
        this.folder = folder;
        this.stragglerAfter = stragglerAfter;
    }

    /** Holds every task before it reads. */
    static <T> Hold<T> atStart(String folder) {
        return new Hold<>(folder, -1);
    }

    /** Holds the first attempt of the first task, once it has passed on some records. */
    static <T> Hold<T> straggler(String folder, long records) {
        return new Hold<>(folder, records);
    }

    @Override
    public void open(OpenContext context) throws IOException, InterruptedException {
        if (stragglerAfter < 0) {
            await();
        }
    }

    @Override
    public T map(T record) throws IOException, InterruptedException {
        if (seen++ == stragglerAfter) {
            TaskInfo task = getRuntimeContext().getTaskInfo();
            if (task.getIndexOfThisSubtask() == 0 && task.getAttemptNumber() == 0) {
                await();
            }
        }
        return record;
    }

    private void await() throws IOException, InterruptedException {
        if (folder.isEmpty()) {
            return;
        }
        Path gate = Paths.get(folder);
        Files.createTempFile(gate, "arrived-", "");
        while (!Files.exists(gate.resolve("open"))) {
            Thread.sleep(20);
        }
    }
}
