package org.apache.spark.shuffle.faro;

import java.util.Map;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.ShuffleDataIOUtils;
import org.apache.spark.shuffle.api.ShuffleDataIO;
import org.apache.spark.shuffle.api.ShuffleDriverComponents;
import org.apache.spark.shuffle.api.ShuffleExecutorComponents;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO;

/**
 * Starts Faro's master with the application, and tells Spark that map output outlives executors.
 *
 * <p>{@link FaroShuffleManager} installs it around the storage plugin that was configured, which still serves any
 * shuffles that are left to Spark.
 */
public final class FaroShuffleDataIO implements ShuffleDataIO {
    private static final String PLUGIN = SparkSettings.PLUGIN;
    private static final String WRAPPED_PLUGIN = SparkSettings.WRAPPED_PLUGIN;
    private static final String DEFAULT_PLUGIN = LocalDiskShuffleDataIO.class.getName();

    private final ShuffleDataIO wrapped;

    public FaroShuffleDataIO(SparkConf conf) {
        wrapped = ShuffleDataIOUtils.loadShuffleDataIO(
                conf.clone().set(PLUGIN, conf.get(WRAPPED_PLUGIN, DEFAULT_PLUGIN)));
    }

    static void install(SparkConf conf) {
        String configured = conf.get(PLUGIN, DEFAULT_PLUGIN).trim();
        if (!configured.equals(FaroShuffleDataIO.class.getName())) {
            conf.set(WRAPPED_PLUGIN, configured).set(PLUGIN, FaroShuffleDataIO.class.getName());
        }
    }

    @Override
    public ShuffleExecutorComponents executor() {
        return wrapped.executor();
    }

    @Override
    public ShuffleDriverComponents driver() {
        SparkEnv env = SparkEnv.get();
        // Settings copied from an earlier session may name this class beside another manager.
        return env.shuffleManager() instanceof FaroShuffleManager
                ? new Driver(env, wrapped.driver())
                : wrapped.driver();
    }

    private static final class Driver implements ShuffleDriverComponents {
        private final SparkEnv env;
        private final FaroShuffleManager manager;
        private final ShuffleDriverComponents wrapped;

        Driver(SparkEnv env, ShuffleDriverComponents wrapped) {
            this.env = env;
            this.manager = (FaroShuffleManager) env.shuffleManager();
            this.wrapped = wrapped;
        }

        @Override
        public Map<String, String> initializeApplication() {
            if (SparkRelease.isAtLeast(3, 5)) {
                manager.startApplication();
            }
            return wrapped.initializeApplication();
        }

        @Override
        public void cleanupApplication() {
            wrapped.cleanupApplication();
        }

        @Override
        public void registerShuffle(int shuffleId) {
            wrapped.registerShuffle(shuffleId);
        }

        @Override
        public void removeShuffle(int shuffleId, boolean blocking) {
            if (SparkRelease.isAtLeast(3, 3)) {
                hideFromShuffleService(shuffleId);
            }
            wrapped.removeShuffle(shuffleId, blocking);
        }

        /**
         * Spark 4 reads spark.shuffle.service.removeShuffle before the manager can turn it off, and would ask a shuffle
         * service on Faro's made-up host to delete every output that it still knows of.
         */
        @OnSpark(from = "3.3")
        private void hideFromShuffleService(int shuffleId) {
            MapOutputTrackerMaster tracker = (MapOutputTrackerMaster) env.mapOutputTracker();
            if (env.blockManager().externalShuffleServiceEnabled()
                    && manager.stores(shuffleId)
                    && tracker.containsShuffle(shuffleId)) {
                tracker.unregisterAllMapAndMergeOutput(shuffleId);
            }
        }

        @OnSpark(from = "3.5")
        @Override
        public boolean supportsReliableStorage() {
            return manager.isReliable() || wrapped.supportsReliableStorage();
        }
    }
}
