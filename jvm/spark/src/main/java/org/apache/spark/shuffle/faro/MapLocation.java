package org.apache.spark.shuffle.faro;

import java.lang.reflect.Field;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockManagerId;
import org.slf4j.LoggerFactory;
import scala.Option;

/**
 * Where Spark is told that Faro's map output is: one made-up executor for the whole application.
 *
 * <p>No real executor's loss then drops any output. A fetch failure at this location drops all of it, so any number
 * of lost maps and parent shuffles costs the reading stage one of its few retries.
 */
final class MapLocation {
    static final BlockManagerId ID = BlockManagerId.apply("faro", "faro.invalid", 1, Option.empty());

    private MapLocation() {}

    /**
     * Stops reduce tasks from preferring the made-up host, for which they could wait and a cluster manager would be
     * asked for executors. Spark reads the setting before it makes any shuffle manager, hence the reflection.
     */
    static void disableLocality() {
        try {
            Locality.ENABLED.setBoolean(SparkEnv.get().mapOutputTracker(), false);
        } catch (IllegalAccessException | LinkageError e) {
            LoggerFactory.getLogger(MapLocation.class)
                    .warn("Set spark.shuffle.reduceLocality.enabled=false; Faro cannot on this build of Spark", e);
        }
    }

    /** A class of its own, so that Faro still runs on a build of Spark that lacks the field. */
    private static final class Locality {
        static final Field ENABLED = SparkRelease.field(MapOutputTrackerMaster.class, "shuffleLocalityEnabled");
    }
}
