package faro.mapreduce.jobs;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.hadoop.mapreduce.TaskAttemptContext;

/** What a test wants of one attempt. It says so with files such as {@code m_000001_0.hold} in a folder. */
final class Script {
    private final Path folder;
    private final String attempt;

    Script(TaskAttemptContext context) {
        folder = Paths.get(context.getConfiguration().get("test.script"));
        attempt = context.getTaskAttemptID().toString().split("_", 4)[3];
    }

    boolean says(String order) {
        return Files.exists(folder.resolve(attempt + "." + order));
    }

    /** Tells the test that the attempt has come this far, and waits for as long as it is held. */
    void arrive() throws IOException, InterruptedException {
        Files.write(folder.resolve(attempt + ".arrived"), new byte[0]);
        while (says("hold")) {
            Thread.sleep(20);
        }
    }
}
