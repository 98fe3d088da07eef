package faro.mapreduce;

import faro.core.Client;
import faro.core.FaroException;
import java.io.File;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.util.ShutdownHookManager;

/**
 * The master of a job under the local runner, which the job's first task starts in this process.
 *
 * <p>The runner tells no plugin that a job has ended, but whatever the outcome it then deletes its copy of the job's
 * configuration. That, or the end of the JVM, stops the master and frees the data.
 */
final class LocalJob {
    private static final Map<JobID, LocalJob> RUNNING = new ConcurrentHashMap<>();
    private static final long WATCH_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private final List<Runnable> cleanups = new ArrayList<>();
    private JobShuffle shuffle;
    private FaroException failure;

    private LocalJob(Task task, JobConf job) {
        try {
            Client client = JobSettings.openClient(job);
            cleanups.add(client::close);
            String host = InetAddress.getLoopbackAddress().getHostAddress();
            shuffle = JobShuffle.register(client, job, host, task.getJobID().toString(), job.getUser());
        } catch (FaroException e) {
            // The runner tries every map before it gives up, and each would wait for the workers again.
            failure = e;
        }
    }

    static synchronized LocalJob of(Task task, JobConf job) {
        JobID id = task.getJobID();
        LocalJob local = RUNNING.get(id);
        if (local == null) {
            local = new LocalJob(task, job);
            RUNNING.put(id, local);
            local.watch(id, new File(new Path(task.getJobFile()).toUri().getPath()));
        }
        return local;
    }

    JobShuffle shuffle() {
        if (failure != null) {
            throw new FaroException(failure.getMessage(), failure);
        }
        return shuffle;
    }

    synchronized void atEnd(Runnable cleanup) {
        cleanups.add(cleanup);
    }

    private void watch(JobID id, File jobFile) {
        Runnable end = this::end;
        ShutdownHookManager hooks = ShutdownHookManager.get();
        hooks.addShutdownHook(end, 0);
        Runnable watch = () -> {
            while (jobFile.exists()) {
                LockSupport.parkNanos(WATCH_NANOS);
            }
            RUNNING.remove(id);
            end.run();
            if (!hooks.isShutdownInProgress()) {
                hooks.removeShutdownHook(end);
            }
        };
        Thread watcher = new Thread(watch, "faro-" + id);
        watcher.setDaemon(true);
        watcher.start();
    }

    private synchronized void end() {
        cleanups.forEach(Runnable::run);
        cleanups.clear();
    }
}
