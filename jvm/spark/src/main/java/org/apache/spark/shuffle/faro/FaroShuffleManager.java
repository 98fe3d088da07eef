package org.apache.spark.shuffle.faro;

import faro.core.Client;
import faro.core.Shuffle;
import faro.core.ShuffleSpec;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.util.Utils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The class that {@code spark.shuffle.manager} names. It sends each shuffle to Faro's workers, or to its local
 * store when no cluster is set or no worker is usable.
 *
 * <p>It extends Spark's manager because Spark SQL copies every row for any other.
 */
public final class FaroShuffleManager extends ManagerBase {
    private static final Logger LOG = LoggerFactory.getLogger(FaroShuffleManager.class);

    private final SparkConf conf;
    private final Client client;
    private final boolean hasCluster;
    private final boolean reliable;
    private final Registrations registered = new Registrations();
    private final LocalFiles files;
    /** Why Spark's own shuffle takes the place of the local store, or null if it does not. */
    private final String whyNotLocal;

    private boolean started;

    public FaroShuffleManager(SparkConf conf, boolean isDriver) {
        super(conf);
        this.conf = conf;
        SparkSettings settings = new SparkSettings(conf);
        files = new LocalFiles(conf, shuffleBlockResolver());
        whyNotLocal = settings.whyNotLocal();
        client = new Client(
                SparkSettings.PREFIX,
                settings.faro(),
                settings.encrypts(),
                settings.nativeMemory(),
                settings.taskSlots());
        try {
            hasCluster = client.hasCluster();
            // Dynamic allocation would take the claim at its word, and remove executors that hold fallback output.
            reliable = hasCluster && !(client.fallsBack() && settings.allocatesDynamically());
            if (hasCluster) {
                settings.refuseUnsupported();
                if (isDriver) {
                    settings.adapt(reliable);
                }
            } else if (isDriver && whyNotLocal != null) {
                LOG.warn("Spark's own shuffle serves this application: {}", whyNotLocal);
            }
        } catch (RuntimeException e) {
            client.close();
            throw e;
        }
    }

    @Override
    public <K, V, C> ShuffleHandle registerShuffle(int shuffleId, ShuffleDependency<K, V, C> dependency) {
        if (hasCluster || whyNotLocal == null) {
            startApplication();
            registered.drainCollected(this::releaseIfNeverRun);
            if (registered.contains(shuffleId)) {
                // Spark's own manager lets a caller register an id again.
                unregisterShuffle(shuffleId);
            }
            RecordFormat format = RecordFormat.of(dependency);
            ShuffleSpec spec = new ShuffleSpec(
                    shuffleId,
                    dependency.rdd().getNumPartitions(),
                    dependency.partitioner().numPartitions(),
                    format.layout(dependency.serializer()));
            spec.digest = SparkVersion.wantsRowChecksums(dependency);
            spec.combine = dependency.mapSideCombine();
            spec.movable = format != RecordFormat.BUNDLES;
            Shuffle shuffle = client.register(spec);
            boolean local = shuffle.isLocal();
            registered.add(shuffleId, local, dependency);
            if (!local || whyNotLocal == null) {
                LOG.info("Shuffle {} goes to Faro's {} as {}", shuffleId, local ? "local store" : "workers", format);
                return new FaroShuffleHandle<>(shuffleId, dependency, EngineSecret.seal(shuffle), format, local);
            }
        }
        LOG.info("Spark's own shuffle serves shuffle {}: {}", shuffleId, whyNotLocal);
        return super.registerShuffle(shuffleId, dependency);
    }

    @Override
    public <K, V> ShuffleWriter<K, V> getWriter(
            ShuffleHandle handle, long mapId, TaskContext context, ShuffleWriteMetricsReporter metrics) {
        FaroShuffleHandle<K, V, Object> faro = FaroShuffleHandle.of(handle);
        if (faro == null) {
            return super.getWriter(handle, mapId, context, metrics);
        }
        return new FaroShuffleWriter<>(client, files, faro, mapId, context, metrics);
    }

    @Override
    public <K, C> ShuffleReader<K, C> getReader(
            ShuffleHandle handle,
            int startMap,
            int endMap,
            int startPartition,
            int endPartition,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        FaroShuffleHandle<K, Object, C> faro = FaroShuffleHandle.of(handle);
        if (faro == null) {
            return super.getReader(handle, startMap, endMap, startPartition, endPartition, context, metrics);
        }
        MapOutputTracker tracker = SparkEnv.get().mapOutputTracker();
        ReadRange range = new ReadRange(tracker, handle.shuffleId(), startMap, endMap, startPartition, endPartition);
        return new FaroShuffleReader<>(client, files, faro, range, context, metrics);
    }

    @Override
    public boolean unregisterShuffle(int shuffleId) {
        registered.remove(shuffleId);
        client.unregister(shuffleId);
        files.remove(shuffleId);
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

    /**
     * Starts the master in the driver, once. The application needs an id, which it gets after this manager is made and,
     * before Spark 3.5, after its storage plugin is too. The first shuffle then starts the master.
     */
    synchronized void startApplication() {
        if (hasCluster && !started) {
            String host = conf.get("spark.driver.host");
            client.startMaster(
                    conf.get("spark.driver.bindAddress", host),
                    host,
                    conf.getAppId(),
                    conf.get("spark.app.name"),
                    Utils.getCurrentUserName());
            MapLocation.disableLocality();
            started = true;
        }
    }

    /** Whether Spark may count on map output outliving its executor. It asks again whenever it loses one. */
    boolean isReliable() {
        return reliable && !registered.anyLocal();
    }

    boolean stores(int shuffleId) {
        return registered.isOnWorkers(shuffleId);
    }

    /** Spark's cleaner passes over a shuffle that no job has made known to the tracker, and takes care of the rest. */
    private void releaseIfNeverRun(int shuffleId) {
        if (!((MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker()).containsShuffle(shuffleId)) {
            unregisterShuffle(shuffleId);
        }
    }
}
