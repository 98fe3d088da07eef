package faro.mapreduce;

import faro.core.Client;
import faro.core.FaroException;
import java.util.Arrays;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.LocalJobRunner;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.util.VersionInfo;

/** What Faro takes from a job's configuration, and what it refuses there. */
final class JobSettings {
    private static final String PREFIX = "faro.";
    private static final long MIB = 1 << 20;

    /** What a task uses outside the heap even if its container has no room there. */
    private static final long LEAST_NATIVE_MEMORY = 4 * MIB;

    /** Beside a full heap, the JVM's own code, threads and collector take most of a default container's 204 MiB. */
    private static final long JVM_MIB = 140;

    /** Of the rest, since the collector's needs grow with the heap. */
    private static final int NATIVE_SHARE = 5;

    private static final int HEAP_SHARE = 4;

    private JobSettings() {}

    /** A client with the job's settings. It throws if Faro cannot serve the job, and names the reason. */
    static Client openClient(JobConf job) {
        checkVersion(VersionInfo.getVersion());
        requireClass(job, MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR, FaroMapOutputCollector.class);
        requireClass(job, MRConfig.SHUFFLE_CONSUMER_PLUGIN, FaroShuffleConsumer.class);
        boolean encrypt = job.getBoolean(MRJobConfig.MR_ENCRYPTED_INTERMEDIATE_DATA, false)
                || job.getBoolean(MRConfig.SHUFFLE_SSL_ENABLED_KEY, false);
        int slots = slots(job, TaskType.MAP);
        // A client gives its writers a third of what it is told of.
        long memory = 3 * nativeMemory(job, TaskType.MAP) * slots;
        Client client = new Client(PREFIX, job.getValByRegex("(?i)^\\s*faro\\."), encrypt, memory, slots);
        if (!client.hasCluster()) {
            client.close();
            throw new FaroException(PREFIX + "cluster is not set. Set it to Faro's workers, as HOST:PORT,HOST:PORT or"
                    + " zk://HOST:PORT/faro.");
        }
        return client;
    }

    static void checkVersion(String version) {
        if (!version.matches("3\\.[345]([.-].*)?")) {
            throw new FaroException("Faro supports Hadoop 3.3 to 3.5, and this is Hadoop " + version + ".");
        }
    }

    static boolean isLocal(JobConf job) {
        return MRConfig.LOCAL_FRAMEWORK_NAME.equals(job.get(MRConfig.FRAMEWORK_NAME, MRConfig.LOCAL_FRAMEWORK_NAME));
    }

    /** The bytes that one task's writer or sorter may hold outside the heap. A child process may need the rest. */
    static long nativeMemory(JobConf job, TaskType type) {
        long beside = (long) job.getMemoryRequired(type) - JobConf.parseMaximumHeapSizeMB(job.getTaskJavaOpts(type));
        return Math.max(Math.min((beside - JVM_MIB) * MIB / NATIVE_SHARE, sortMemory(job)), LEAST_NATIVE_MEMORY);
    }

    /** The bytes that one task's {@link KeyTable} may hold. */
    static long heapMemory(JobConf job, TaskType type) {
        long share = Runtime.getRuntime().maxMemory() / HEAP_SHARE / slots(job, type);
        return Math.min(share, sortMemory(job));
    }

    private static long sortMemory(JobConf job) {
        return Math.max(1, job.getInt(MRJobConfig.IO_SORT_MB, MRJobConfig.DEFAULT_IO_SORT_MB)) * MIB;
    }

    /** How many tasks of a type share this JVM. */
    private static int slots(JobConf job, TaskType type) {
        String key = type == TaskType.MAP ? LocalJobRunner.LOCAL_MAX_MAPS : LocalJobRunner.LOCAL_MAX_REDUCES;
        return isLocal(job) ? Math.max(1, job.getInt(key, 1)) : 1;
    }

    /** Hadoop tries a list of collectors in turn, and a map that took another would leave no output with Faro. */
    private static void requireClass(JobConf job, String key, Class<?> wanted) {
        if (!Arrays.equals(job.getTrimmedStrings(key), new String[] {wanted.getName()})) {
            throw new FaroException(
                    "Faro needs " + key + "=" + wanted.getName() + " and no other class, but it is " + job.get(key));
        }
    }
}
