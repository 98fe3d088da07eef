package faro.mapreduce;

import faro.core.Client;
import faro.core.FaroException;
import faro.core.Layout;
import faro.core.Shuffle;
import faro.core.ShuffleSpec;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.security.Credentials;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A job's one shuffle, as a process knows it.
 *
 * <p>Whoever runs the master decides once whether the job uses Faro or Hadoop's own shuffle, and every task follows.
 */
final class JobShuffle {
    private static final Logger LOG = LoggerFactory.getLogger(JobShuffle.class);
    private static final int ID = 0;

    /** In place of a handle, says that the job uses Hadoop's own shuffle. */
    private static final byte[] FALLEN_BACK = {0};

    final Client client;
    final Shuffle shuffle;

    private JobShuffle(Client client, byte[] handle, JobConf job) {
        this.client = client;
        this.shuffle = new Shuffle(handle, job.getNumReduceTasks());
    }

    /** Starts the master in this process and registers the shuffle. Closing the client frees its data. */
    static JobShuffle register(Client client, JobConf job, String host, String jobId, String user) {
        client.startMaster(host, host, jobId, job.getJobName(), user);
        ShuffleSpec spec = new ShuffleSpec(ID, job.getNumMapTasks(), job.getNumReduceTasks(), Layout.STREAM);
        spec.declared = true;
        Shuffle shuffle = client.register(spec);
        if (shuffle.isLocal()) {
            client.unregister(ID);
            LOG.warn("{} uses Hadoop's own shuffle, because no worker is usable and faro.fallback is true", jobId);
            return new JobShuffle(client, FALLEN_BACK, job);
        }
        return new JobShuffle(client, shuffle.handle, job);
    }

    /** The shuffle of a task's job. On YARN a task has a JVM to itself, and its client ends with that. */
    static JobShuffle of(Task task, JobConf job) {
        if (JobSettings.isLocal(job)) {
            return LocalJob.of(task, job).shuffle();
        }
        byte[] handle =
                job.getCredentials().getSecretKey(credentialName(task.getJobID().toString()));
        if (handle == null) {
            throw new FaroException("Faro's master is not running. End " + MRJobConfig.MR_AM_COMMAND_OPTS + " with "
                    + FaroAppMaster.class.getName() + ".");
        }
        return new JobShuffle(openUntilExit(job), handle, job);
    }

    /** A client that is closed when the JVM ends. */
    static Client openUntilExit(JobConf job) {
        Client client = JobSettings.openClient(job);
        Runtime.getRuntime().addShutdownHook(new Thread(client::close, "faro-stop"));
        return client;
    }

    /** Faro's id for a map's attempt. */
    static long attemptId(TaskAttemptID attempt) {
        return (long) attempt.getTaskID().getId() << 32 | attempt.getId();
    }

    boolean hasFallenBack() {
        return shuffle.handle.length == FALLEN_BACK.length;
    }

    /** What {@link #of} needs to find among a task's credentials. */
    Credentials credentials(String jobId) {
        Credentials credentials = new Credentials();
        credentials.addSecretKey(credentialName(jobId), shuffle.handle);
        return credentials;
    }

    /** A task that submits a job may pass its credentials on, and that job must not take this shuffle for its own. */
    private static Text credentialName(String jobId) {
        return new Text("faro.shuffle." + jobId);
    }
}
