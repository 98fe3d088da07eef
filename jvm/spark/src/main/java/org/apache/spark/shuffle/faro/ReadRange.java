package org.apache.spark.shuffle.faro;

import faro.core.Inputs;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.MapOutputTrackerWorker;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;
import scala.collection.Seq;

/** The maps and partitions of a shuffle that one reader covers. Ends are exclusive. */
final class ReadRange {
    final int shuffleId;
    final int startPartition;
    private final int endPartition;
    private final int startMap;
    private final int endMap;
    private final MapOutputTracker tracker;

    ReadRange(MapOutputTracker tracker, int shuffleId, int startMap, int endMap, int startPartition, int endPartition) {
        this.tracker = tracker;
        this.shuffleId = shuffleId;
        this.startMap = startMap;
        this.endMap = endMap;
        this.startPartition = startPartition;
        this.endPartition = endPartition;
    }

    /** Asks Spark which attempt won each map and where it wrote. A map with no output makes Spark fail the fetch. */
    Inputs inputs() {
        Inputs inputs = new Inputs();
        Iterator<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> locations =
                tracker.getMapSizesByExecutorId(shuffleId, startMap, endMap, startPartition, endPartition);
        while (locations.hasNext()) {
            Iterator<Tuple3<BlockId, Object, Object>> blocks =
                    locations.next()._2().iterator();
            while (blocks.hasNext()) {
                Tuple3<BlockId, Object, Object> block = blocks.next();
                ShuffleBlockId id = (ShuffleBlockId) block._1();
                inputs.add((Integer) block._3(), id.mapId(), id.reduceId());
            }
        }
        return inputs;
    }

    /** As {@link #inputs}, but by what the driver knows now rather than by what this executor remembers. */
    Inputs currentInputs() {
        // On an executor this only drops a cache. In the driver it would drop the shuffle.
        if (tracker instanceof MapOutputTrackerWorker) {
            tracker.unregisterShuffle(shuffleId);
        }
        return inputs();
    }
}
