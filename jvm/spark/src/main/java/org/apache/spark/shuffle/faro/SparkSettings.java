package org.apache.spark.shuffle.faro;

import faro.core.FaroException;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.network.util.JavaUtils;
import scala.Tuple2;

/** What Faro reads from Spark's settings, which of them it refuses, and which it sets on the user's behalf. */
final class SparkSettings {
    static final String PREFIX = "spark.faro.";
    static final String PLUGIN = "spark.shuffle.sort.io.plugin.class";
    static final String WRAPPED_PLUGIN = "spark.shuffle.sort.io.plugin.wrappedByFaro";

    private static final String DISK_PLUGIN = "org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO";
    private static final String BYPASS_THRESHOLD = "spark.shuffle.sort.bypassMergeThreshold";
    private static final String TRACKING = "spark.dynamicAllocation.shuffleTracking.";
    private static final Pattern LOCAL_MASTER = Pattern.compile("local(?:\\[(?:(\\d+)|(\\*)).*)?");
    private static final String[] ENCRYPTION = {
        "spark.io.encryption.enabled",
        "spark.network.crypto.enabled",
        "spark.authenticate.enableSaslEncryption",
        "spark.ssl.rpc.enabled",
    };

    private final SparkConf conf;

    SparkSettings(SparkConf conf) {
        this.conf = conf;
    }

    /** Faro's own settings, under their full keys. The native library parses them. */
    Map<String, String> faro() {
        Map<String, String> settings = new TreeMap<>();
        for (Tuple2<String, String> setting : conf.getAll()) {
            // A prefix in the wrong case is passed on too, so that it is never silently ignored.
            if (setting._1().regionMatches(true, 0, PREFIX, 0, PREFIX.length())) {
                settings.put(setting._1(), setting._2());
            }
        }
        if (allocatesDynamically()) {
            putIfUnset(settings, "fallback", "false");
        }
        if (conf.contains(BYPASS_THRESHOLD)) {
            putIfUnset(settings, "bypass.threshold", Integer.toString(Math.max(bypassThreshold(), 0)));
        }
        return settings;
    }

    /** Whether Spark is told to encrypt shuffle data, on disk or on the network. Faro's one cipher does both. */
    boolean encrypts() {
        return Arrays.stream(ENCRYPTION).anyMatch(this::isOn);
    }

    /** The setting for whose sake Spark's own shuffle takes the place of the local store, or null if there is none. */
    String whyNotLocal() {
        if (isOn("spark.shuffle.push.enabled")) {
            return "spark.shuffle.push.enabled is set, and Faro does not read merged blocks";
        }
        String plugin = conf.get(PLUGIN, DISK_PLUGIN).trim();
        if (plugin.endsWith(".FaroShuffleDataIO")) {
            plugin = conf.get(WRAPPED_PLUGIN, DISK_PLUGIN);
        }
        return plugin.equals(DISK_PLUGIN) ? null : PLUGIN + " is " + plugin + ", and Faro writes to local disks only";
    }

    boolean usesOldFetchProtocol() {
        return isOn("spark.shuffle.useOldFetchProtocol");
    }

    boolean allocatesDynamically() {
        return isOn("spark.dynamicAllocation.enabled");
    }

    /** The bytes that a process which runs tasks may use outside its heap. */
    long nativeMemory() {
        if (isOn("spark.memory.offHeap.enabled")) {
            return conf.getSizeAsBytes("spark.memory.offHeap.size", "0");
        }
        String role = master().matches() ? "spark.driver." : "spark.executor.";
        if (conf.contains(role + "memoryOverhead")) {
            return mebibytes(role + "memoryOverhead", "0") << 20;
        }
        long share = (long) (mebibytes(role + "memory", "1g") * conf.getDouble(role + "memoryOverheadFactor", 0.1));
        return Math.max(share, mebibytes(role + "minMemoryOverhead", "384m")) << 20;
    }

    /** How many tasks a process runs at once. */
    int taskSlots() {
        int cores = Runtime.getRuntime().availableProcessors();
        Matcher local = master();
        if (!local.matches()) {
            // Left unset, an executor has one core on YARN and Kubernetes, and otherwise those of its host.
            String master = conf.get("spark.master", "");
            cores = conf.getInt(
                    "spark.executor.cores", master.startsWith("yarn") || master.startsWith("k8s") ? 1 : cores);
        } else if (local.group(2) == null) {
            cores = local.group(1) == null ? 1 : Integer.parseInt(local.group(1));
        }
        return Math.max(1, (int) (cores / conf.getDouble("spark.task.cpus", 1)));
    }

    /** Throws for a setting that a shuffle through workers cannot honour. */
    void refuseUnsupported() {
        refuse("spark.shuffle.push.enabled", "Spark would try to push map output files that Faro does not write");
        refuse("spark.shuffle.useOldFetchProtocol", "Spark would give every attempt of a map the same id");
    }

    /** Sets what the driver needs in order to treat map output as remote. */
    void adapt(boolean reliable) {
        SparkVersion.installStoragePlugin(conf);
        conf.setIfMissing("spark.shuffle.service.removeShuffle", "false");
        if (reliable && SparkRelease.isAtLeast(3, 5)) {
            // Tracking would keep every executor that ran a map, though it holds nothing.
            conf.setIfMissing(TRACKING + "enabled", "false");
        } else if (reliable && SparkRelease.isAtLeast(3, 0) && allocatesDynamically()) {
            // These versions allocate only with tracking or a shuffle service, so let tracking keep nothing for longer.
            conf.setIfMissing(TRACKING + "enabled", "true");
            conf.setIfMissing(
                    TRACKING + "timeout",
                    conf.getTimeAsSeconds("spark.dynamicAllocation.executorIdleTimeout", "60s") + "s");
        }
    }

    private static void putIfUnset(Map<String, String> settings, String key, String value) {
        if (settings.keySet().stream().noneMatch((PREFIX + key)::equalsIgnoreCase)) {
            settings.put(PREFIX + key, value);
        }
    }

    private int bypassThreshold() {
        String value = conf.get(BYPASS_THRESHOLD);
        try {
            return Integer.parseInt(value.trim());
        } catch (NumberFormatException e) {
            throw new FaroException(BYPASS_THRESHOLD + "=" + value + " is not a number of partitions", e);
        }
    }

    private void refuse(String key, String reason) {
        if (isOn(key)) {
            throw new FaroException(
                    key + "=true cannot be used with " + PREFIX + "cluster: " + reason + ". Unset one of the two.");
        }
    }

    /** Spark trims its own settings, which {@code getBoolean} does not. It refuses a bad value by itself. */
    private boolean isOn(String key) {
        return Boolean.parseBoolean(conf.get(key, "false").trim());
    }

    private long mebibytes(String key, String otherwise) {
        return JavaUtils.byteStringAsMb(conf.get(key, otherwise));
    }

    private Matcher master() {
        return LOCAL_MASTER.matcher(conf.get("spark.master", ""));
    }
}
