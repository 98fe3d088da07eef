package org.apache.spark.shuffle.faro;

import faro.core.Inputs;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.MapOutputTrackerWorker;

/** The maps and partitions of a shuffle that one reader covers. Ends are exclusive. */
final class ReadRange {
    final int shuffleId;
    final int startPartition;
    final int endPartition;
    final int startMap;
    final int endMap;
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
        SparkBlocks.forEach(
                tracker, this, block -> inputs.add(block.map, SparkVersion.attempt(block), block.partition));
        return inputs;
    }

    /** As {@link #inputs} for the local store, in order of location, map and partition. */
    List<Block> blocks() {
        List<Block> blocks = new ArrayList<>();
        SparkBlocks.forEach(tracker, this, blocks::add);
        return blocks;
    }

    /** The partitions after these and before {@code end}, of some maps. */
    ReadRange following(int fromMap, int untilMap, int end) {
        return new ReadRange(tracker, shuffleId, fromMap, untilMap, endPartition, end);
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
