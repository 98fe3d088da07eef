package faro.mapreduce;

import faro.core.Client;
import faro.core.FaroException;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.ApplicationConstants.Environment;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * Starts Faro's master, and then Hadoop's application master in the same JVM.
 *
 * <p>Named at the end of {@code yarn.app.mapreduce.am.command-opts}, it becomes the main class, and the rest of
 * Hadoop's command its arguments. The handle joins the credentials that Hadoop gives to every task.
 */
public final class FaroAppMaster {
    private static final String REQUIRED_SETTINGS = "faro/mapreduce/app-master.xml";

    private FaroAppMaster() {}

    public static void main(String[] args) throws Exception {
        int last = args.length - 1;
        List<String> options = Arrays.asList(args).subList(0, last);
        if (!ManagementFactory.getRuntimeMXBean().getInputArguments().containsAll(options)) {
            System.exit(relaunch(options, args[last]));
        }
        try {
            startMaster();
        } catch (FaroException e) {
            // YARN shows the end of a failed container's standard error to whoever submitted the job.
            System.err.println("Faro cannot run this job: " + e.getMessage());
            System.exit(1);
        }
        Class.forName(args[last]).getMethod("main", String[].class).invoke(null, (Object) new String[0]);
    }

    /**
     * Runs this class again with the JVM options that came after its name. Hadoop puts some there, among them those
     * without which it cannot run on Java 17.
     */
    private static int relaunch(List<String> options, String mainClass) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>();
        command.add(Paths.get(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(options);
        command.addAll(Arrays.asList(FaroAppMaster.class.getName(), mainClass));
        Process child = new ProcessBuilder(command).inheritIO().start();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(child)));
        return child.waitFor();
    }

    private static void stop(Process child) {
        child.destroy();
        try {
            child.waitFor();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static void startMaster() throws IOException {
        JobConf job = new JobConf(new YarnConfiguration());
        job.addResource(new Path(MRJobConfig.JOB_CONF_FILE));
        Client client = JobShuffle.openUntilExit(job);
        if (job.getNumReduceTasks() == 0) {
            return;
        }
        // Also before a fallback, which must not recover maps that an earlier attempt sent to Faro.
        imposeSettings(job);
        ApplicationId application = ContainerId.fromString(variable(Environment.CONTAINER_ID))
                .getApplicationAttemptId()
                .getApplicationId();
        String jobId = TypeConverter.fromYarn(application).toString();
        JobShuffle shuffle =
                JobShuffle.register(client, job, variable(Environment.NM_HOST), jobId, variable(Environment.USER));
        UserGroupInformation.setConfiguration(job);
        UserGroupInformation.getCurrentUser().addCredentials(shuffle.credentials(jobId));
    }

    /** They are final, so only what the cluster's own files have made final before them can stand in their way. */
    private static void imposeSettings(JobConf job) {
        Configuration.addDefaultResource(REQUIRED_SETTINGS);
        Configuration required = new Configuration(false);
        required.addResource(REQUIRED_SETTINGS);
        for (Map.Entry<String, String> setting : required) {
            String key = setting.getKey();
            if (!key.equals(MRJobConfig.COMPLETED_MAPS_FOR_REDUCE_SLOWSTART)
                    && !setting.getValue().equalsIgnoreCase(job.getTrimmed(key))) {
                throw new FaroException("Faro needs " + key + "=" + setting.getValue()
                        + ", but the cluster's settings make another value final.");
            }
        }
    }

    private static String variable(Environment name) {
        return System.getenv(name.name());
    }
}
