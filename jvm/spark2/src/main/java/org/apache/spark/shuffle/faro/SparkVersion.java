package org.apache.spark.shuffle.faro;

import faro.core.Inputs;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.collection.Seq;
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

    static Inputs inputs(MapOutputTracker tracker, ReadRange range) {
        Inputs inputs = new Inputs();
        Iterator<Tuple2<BlockManagerId, Seq<Tuple2<BlockId, Object>>>> locations =
                tracker.getMapSizesByExecutorId(range.shuffleId, range.startPartition, range.endPartition);
        while (locations.hasNext()) {
            Tuple2<BlockManagerId, Seq<Tuple2<BlockId, Object>>> location = locations.next();
            long attempt = Long.parseLong(location._1().topologyInfo().get());
            for (Iterator<Tuple2<BlockId, Object>> blocks = location._2().iterator(); blocks.hasNext(); ) {
                ShuffleBlockId id = (ShuffleBlockId) blocks.next()._1();
                inputs.add(id.mapId(), attempt, id.reduceId());
            }
        }
        return inputs;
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
