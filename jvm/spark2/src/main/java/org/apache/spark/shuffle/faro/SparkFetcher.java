package org.apache.spark.shuffle.faro;

import faro.core.Feed;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.LongPredicate;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.internal.config.package$;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockFetcherIterator;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.collection.Seq;

/**
 * Spark 2.4's fetcher of other executors' blocks, set to hand over their bytes as they are, a block at a time. The other
 * jar has a class of the same name and methods.
 */
final class SparkFetcher {
    static final boolean COUNTS_BLOCKS = true;

    private SparkFetcher() {}

    static Iterator<Tuple2<BlockId, InputStream>> start(
            int shuffleId,
            Map<BlockManagerId, List<Block>> blocks,
            boolean batches,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        SparkEnv env = SparkEnv.get();
        SparkConf conf = env.conf();
        Seq<Tuple2<BlockManagerId, Seq<Tuple2<BlockId, Object>>>> locations = ScalaValues.list(
                new ArrayList<>(blocks.entrySet()),
                at -> new Tuple2<>(at.getKey(), ScalaValues.list(at.getValue(), block -> describe(shuffleId, block))));
        return new ShuffleBlockFetcherIterator(
                context,
                env.blockManager().shuffleClient(),
                env.blockManager(),
                locations.iterator(),
                ScalaValues.second(),
                conf.getSizeAsMb("spark.reducer.maxSizeInFlight", "48m") << 20,
                conf.getInt("spark.reducer.maxReqsInFlight", Integer.MAX_VALUE),
                (Integer) conf.get(package$.MODULE$.REDUCER_MAX_BLOCKS_IN_FLIGHT_PER_ADDRESS()),
                (Long) conf.get(package$.MODULE$.MAX_REMOTE_BLOCK_SIZE_FETCH_TO_MEM()),
                false);
    }

    static Feed.Stream stream(Tuple2<BlockId, InputStream> fetched, LongPredicate remote) {
        ShuffleBlockId id = (ShuffleBlockId) fetched._1();
        return new Feed.Stream(id.mapId(), id.reduceId(), id.reduceId() + 1, remote.test(id.mapId()), fetched._2());
    }

    private static Tuple2<BlockId, Object> describe(int shuffleId, Block block) {
        return new Tuple2<>(new ShuffleBlockId(shuffleId, (int) block.mapId, block.partition), block.size);
    }
}
