package faro.flink;

import faro.core.Client;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.configuration.BatchExecutionOptions;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.IllegalConfigurationException;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.NettyShuffleEnvironmentOptions;
import org.apache.flink.configuration.RpcOptions;
import org.apache.flink.configuration.SecurityOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.runtime.util.EnvironmentInformation;

/** What Faro takes from the configuration of a JobManager or a TaskManager. Rust checks Faro's own settings. */
final class FlinkSettings {
    private static final String PREFIX = "faro.";

    private final Configuration configuration;

    FlinkSettings(Configuration configuration) {
        this.configuration = configuration;
    }

    /** Fails if a setting is wrong or missing. */
    Client openClient(long nativeMemory, int taskSlots) {
        boolean encrypt = SecurityOptions.isInternalSSLEnabled(configuration)
                && configuration.get(NettyShuffleEnvironmentOptions.DATA_SSL_ENABLED);
        Client client = new Client(PREFIX, own(), encrypt, nativeMemory, taskSlots);
        if (!client.hasCluster()) {
            client.close();
            throw new IllegalConfigurationException(
                    "faro.cluster is not set: list Faro's workers as HOST:PORT,HOST:PORT, or give zk://HOST:PORT/faro");
        }
        return client;
    }

    /** Starts the master where the JobManager's own RPC listens. A cluster inside one process has no such address. */
    void startMaster(Client client) {
        String address = configuration.get(JobManagerOptions.ADDRESS);
        String host = address == null ? "localhost" : address;
        client.startMaster(
                configuration.getOptional(JobManagerOptions.BIND_HOST).orElse(address == null ? host : "0.0.0.0"),
                host,
                "flink-" + host + ":" + configuration.get(JobManagerOptions.PORT),
                "Flink " + EnvironmentInformation.getVersion(),
                System.getProperty("user.name", ""));
    }

    /** A little less than Flink waits for a partition to be registered. */
    Duration placingPatience() {
        return configuration
                .get(RpcOptions.ASK_TIMEOUT_DURATION)
                .multipliedBy(4)
                .dividedBy(5);
    }

    boolean asksForJobRecovery() {
        return configuration.get(BatchExecutionOptions.JOB_RECOVERY_ENABLED);
    }

    /**
     * The bytes of a TaskManager that Faro may fill: what Flink sets aside for its own batch shuffle and allocates only
     * when that runs, and a quarter of what it sets aside for native code. Frugal writers and readers use more of that.
     */
    long nativeMemory() {
        return configuration
                        .get(TaskManagerOptions.NETWORK_BATCH_SHUFFLE_READ_MEMORY)
                        .getBytes()
                + configuration.get(TaskManagerOptions.JVM_OVERHEAD_MIN).getBytes() / 4;
    }

    private Map<String, String> own() {
        Map<String, String> settings = new TreeMap<>();
        configuration.toMap().forEach((key, value) -> {
            if (key.trim().toLowerCase(Locale.ROOT).startsWith(PREFIX)) {
                settings.put(key, isList(value) ? String.join(",", list(key)) : value);
            }
        });
        return settings;
    }

    /** An IPv6 address opens with a bracket too, but ends with its port. */
    private static boolean isList(String value) {
        return value.trim().startsWith("[") && value.trim().endsWith("]");
    }

    private List<String> list(String key) {
        return configuration.get(ConfigOptions.key(key).stringType().asList().noDefaultValue());
    }
}
