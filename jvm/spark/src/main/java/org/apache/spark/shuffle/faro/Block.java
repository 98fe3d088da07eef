package org.apache.spark.shuffle.faro;

import org.apache.spark.storage.BlockManagerId;

/** One map's output for one partition, as Spark's tracker describes it. */
final class Block {
    final BlockManagerId location;
    /** The id in the names of the map's files: its attempt's or, under the old fetch protocol, its index. */
    final long mapId;

    final int map;
    final int partition;
    /** An estimate. */
    final long size;

    Block(BlockManagerId location, long mapId, int map, int partition, long size) {
        this.location = location;
        this.mapId = mapId;
        this.map = map;
        this.partition = partition;
        this.size = size;
    }
}
