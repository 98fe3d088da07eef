package org.apache.spark.shuffle.faro;

import faro.core.MapOutput;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.storage.ShuffleIndexBlockId;
import org.apache.spark.util.Utils;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.collection.Seq;

/**
 * How Spark 2.4 names, commits and finds the files of a map: by its index, with no checksums and no reading of other
 * executors' disks. The other jar has a class of the same name and methods.
 */
final class SparkBlocks {
    private SparkBlocks() {}

    static long fileId(long mapId, int map) {
        return map;
    }

    /** Each block that has data, in order of location, map and partition. */
    static void forEach(MapOutputTracker tracker, ReadRange range, Consumer<Block> action) {
        Iterator<Tuple2<BlockManagerId, Seq<Tuple2<BlockId, Object>>>> locations =
                tracker.getMapSizesByExecutorId(range.shuffleId, range.startPartition, range.endPartition);
        while (locations.hasNext()) {
            Tuple2<BlockManagerId, Seq<Tuple2<BlockId, Object>>> location = locations.next();
            for (Iterator<Tuple2<BlockId, Object>> all = location._2().iterator(); all.hasNext(); ) {
                Tuple2<BlockId, Object> block = all.next();
                ShuffleBlockId id = (ShuffleBlockId) block._1();
                action.accept(new Block(location._1(), id.mapId(), id.mapId(), id.reduceId(), (Long) block._2()));
            }
        }
    }

    static File tempDataFile(IndexShuffleBlockResolver resolver, int shuffleId, long mapId) {
        return Utils.tempFileWith(resolver.getDataFile(shuffleId, (int) mapId));
    }

    static void commit(IndexShuffleBlockResolver resolver, int shuffleId, long mapId, MapOutput output, File data)
            throws IOException {
        resolver.writeIndexFileAndCommit(shuffleId, (int) mapId, output.lengths, data);
    }

    static void remove(IndexShuffleBlockResolver resolver, int shuffleId, long mapId) {
        resolver.removeDataByMap(shuffleId, (int) mapId);
    }

    static List<String> ownFiles(IndexShuffleBlockResolver resolver, int shuffleId, long mapId) {
        File index = SparkEnv.get()
                .blockManager()
                .diskBlockManager()
                .getFile(new ShuffleIndexBlockId(shuffleId, (int) mapId, 0));
        return Arrays.asList(resolver.getDataFile(shuffleId, (int) mapId).getPath(), index.getPath());
    }

    static List<String> neighboursFiles(IndexShuffleBlockResolver resolver, int shuffleId, Block block) {
        return null;
    }

    static boolean isRemote(BlockManagerId location) {
        return true;
    }

    static String checksumAlgorithm(SparkConf conf) {
        return null;
    }

    static String diagnose(int shuffleId, Block block, String algorithm) {
        return null;
    }
}
