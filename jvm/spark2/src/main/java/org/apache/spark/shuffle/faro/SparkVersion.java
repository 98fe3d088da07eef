package org.apache.spark.shuffle.faro;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.math.Ordering;

/**
 * Spark 2.4's side of the calls that differ between versions. The other jar has a class of the same name and methods.
 *
 * <p>This Spark does not record which attempt wrote a map's output, but it does keep the winner's location. So the
 * attempt travels in the topology field of Faro's made-up location, which Spark ignores when it drops outputs.
 */
final class SparkVersion {
    private SparkVersion() {}

    /** There are no storage plugins to tell. */
    static void installStoragePlugin(SparkConf conf) {}

    static boolean wantsRowChecksums(ShuffleDependency<?, ?, ?> dependency) {
        return false;
    }

    static MapStatus mapStatus(BlockManagerId location, long[] sizes, long mapId, long checksum) {
        if (location.equals(MapLocation.ID)) {
            Option<String> attempt = Option.apply(Long.toString(mapId));
            location = BlockManagerId.apply(location.executorId(), location.host(), location.port(), attempt);
        }
        return MapStatus$.MODULE$.apply(location, sizes);
    }

    static long attempt(Block block) {
        return Long.parseLong(block.location.topologyInfo().get());
    }

    static FetchFailedException fetchFailed(
            BlockManagerId location, int shuffleId, long mapId, int map, int partition, Throwable cause) {
        return new FetchFailedException(location, shuffleId, map, partition, cause.getMessage(), cause);
    }

    static <K, C> ExternalSorter<K, C, C> sorter(
            TaskContext context, Option<Ordering<K>> order, Serializer serializer) {
        return new ExternalSorter<>(context, Option.empty(), Option.empty(), order, serializer);
    }
}
