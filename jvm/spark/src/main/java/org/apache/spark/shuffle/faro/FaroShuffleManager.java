package org.apache.spark.shuffle.faro;

import faro.core.Client;
import faro.core.Shuffle;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.util.Utils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The class that {@code spark.shuffle.manager} names. It sends each shuffle to Faro's workers, or to Spark's own
 * shuffle when no cluster is set or Faro declines it.
 *
 * <p>It extends Spark's manager because Spark SQL copies every row for any other.
 */
public final class FaroShuffleManager extends SortShuffleManager {
    private static final Logger LOG = LoggerFactory.getLogger(FaroShuffleManager.class);

    private final SparkConf conf;
    private final Client client;
    private final boolean hasCluster;
    private final boolean reliable;

    /** In the driver, the shuffles that went to Faro's workers. */
    private final Set<Integer> registered = ConcurrentHashMap.newKeySet();

    public FaroShuffleManager(SparkConf conf, boolean isDriver) {
        super(conf);
        this.conf = conf;
        SparkVersion.requireSupported(org.apache.spark.package$.MODULE$.SPARK_VERSION());
        SparkSettings settings = new SparkSettings(conf);
        client = new Client(SparkSettings.PREFIX, settings.faro(), settings.nativeMemory(), settings.taskSlots());
        try {
            hasCluster = client.hasCluster();
            // Dynamic allocation would take the claim at its word, and remove executors that hold fallback output.
            reliable = hasCluster && !(client.fallsBack() && settings.allocatesDynamically());
            if (hasCluster) {
                settings.refuseUnsupported();
                if (isDriver) {
                    settings.adapt(reliable);
                }
            } else if (isDriver) {
                LOG.warn("{}cluster is not set, so Spark's own shuffle serves this application", SparkSettings.PREFIX);
            }
        } catch (RuntimeException e) {
            client.close();
            throw e;
        }
    }

    @Override
    public <K, V, C> ShuffleHandle registerShuffle(int shuffleId, ShuffleDependency<K, V, C> dependency) {
        if (hasCluster) {
            RecordFormat format = RecordFormat.of(dependency);
            Optional<Shuffle> shuffle = client.register(
                    shuffleId,
                    dependency.rdd().getNumPartitions(),
                    dependency.partitioner().numPartitions(),
                    format.layout(dependency.serializer()),
                    SparkVersion.wantsRowChecksums(dependency));
            if (shuffle.isPresent()) {
                LOG.info("Shuffle {} goes to Faro's workers as {}", shuffleId, format);
                registered.add(shuffleId);
                return new FaroShuffleHandle<>(shuffleId, dependency, shuffle.get(), format);
            }
        }
        return super.registerShuffle(shuffleId, dependency);
    }

    @Override
    @SuppressWarnings("unchecked")
    public <K, V> ShuffleWriter<K, V> getWriter(
            ShuffleHandle handle, long mapId, TaskContext context, ShuffleWriteMetricsReporter metrics) {
        if (!(handle instanceof FaroShuffleHandle)) {
            return super.getWriter(handle, mapId, context, metrics);
        }
        return new FaroShuffleWriter<>(client, (FaroShuffleHandle<K, V, ?>) handle, mapId, context, metrics);
    }

    @Override
    @SuppressWarnings("unchecked")
    public <K, C> ShuffleReader<K, C> getReader(
            ShuffleHandle handle,
            int startMap,
            int endMap,
            int startPartition,
            int endPartition,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        if (!(handle instanceof FaroShuffleHandle)) {
            return super.getReader(handle, startMap, endMap, startPartition, endPartition, context, metrics);
        }
        FaroShuffleHandle<K, Object, C> faro = (FaroShuffleHandle<K, Object, C>) handle;
        ReadRange range = new ReadRange(handle.shuffleId(), startMap, endMap, startPartition, endPartition);
        return new FaroShuffleReader<>(client, faro, range, context, metrics);
    }

    @Override
    public boolean unregisterShuffle(int shuffleId) {
        registered.remove(shuffleId);
        client.unregister(shuffleId);
        return super.unregisterShuffle(shuffleId);
    }

    @Override
    public void stop() {
        try {
            client.close();
        } finally {
            super.stop();
        }
    }

    /** Called in the driver once the application has an id, which is after this manager is made. */
    void startApplication() {
        if (hasCluster) {
            String host = conf.get("spark.driver.host");
            client.startMaster(
                    conf.get("spark.driver.bindAddress", host),
                    host,
                    conf.getAppId(),
                    conf.get("spark.app.name"),
                    Utils.getCurrentUserName());
            MapLocation.disableLocality();
        }
    }

    /** Whether Spark may count on map output outliving its executor. */
    boolean isReliable() {
        return reliable;
    }

    boolean stores(int shuffleId) {
        return registered.contains(shuffleId);
    }
}
