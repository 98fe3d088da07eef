package org.apache.spark.shuffle.faro;

import faro.core.MapOutput;
import java.io.File;
import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.internal.config.package$;
import org.apache.spark.network.shuffle.checksum.Cause;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.storage.ShuffleIndexBlockId;
import org.apache.spark.util.Utils;
import scala.Option;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;
import scala.collection.Seq;

/**
 * How Spark 3.0 and later name, commit and find the files of a map. The jar for 2.4 has a class of the same name and
 * methods.
 */
final class SparkBlocks {
    /** Spark has kept shuffle checksums since 3.2, and changed its commit for them. */
    private static final boolean CHECKSUMS = SparkRelease.isAtLeast(3, 2);

    private static final MethodHandle OLD_COMMIT = CHECKSUMS ? null : findOldCommit();

    /** The executor that Spark gives as the location of output in its fallback storage. */
    private static final String FALLBACK_STORAGE = "fallback";

    /** What no checksum equals: the bytes that came are known not to be those that were written. */
    private static final long DAMAGED = -1;

    private SparkBlocks() {}

    /** The id in the names of a map's files, given the one that Spark gave its writer. */
    static long fileId(long mapId, int map) {
        return mapId;
    }

    /** Each block that has data, in order of location, map and partition. */
    static void forEach(MapOutputTracker tracker, ReadRange range, Consumer<Block> action) {
        Iterator<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> locations = mapSizes(tracker, range);
        while (locations.hasNext()) {
            Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>> location = locations.next();
            for (Iterator<Tuple3<BlockId, Object, Object>> all = location._2().iterator(); all.hasNext(); ) {
                Tuple3<BlockId, Object, Object> block = all.next();
                ShuffleBlockId id = (ShuffleBlockId) block._1();
                action.accept(
                        new Block(location._1(), id.mapId(), (Integer) block._3(), id.reduceId(), (Long) block._2()));
            }
        }
    }

    static File tempDataFile(IndexShuffleBlockResolver resolver, int shuffleId, long mapId) {
        File data = resolver.getDataFile(shuffleId, mapId);
        return SparkRelease.isAtLeast(3, 3) ? servableTempFile(resolver, data) : Utils.tempFileWith(data);
    }

    static void commit(IndexShuffleBlockResolver resolver, int shuffleId, long mapId, MapOutput output, File data)
            throws IOException {
        if (CHECKSUMS) {
            commitWithChecksums(resolver, shuffleId, mapId, output, data);
            return;
        }
        try {
            OLD_COMMIT.invokeExact(resolver, shuffleId, mapId, output.lengths, data);
        } catch (Throwable e) {
            throw Failures.unchecked(e);
        }
    }

    static void remove(IndexShuffleBlockResolver resolver, int shuffleId, long mapId) {
        resolver.removeDataByMap(shuffleId, mapId);
    }

    /** The paths of the data file and the index file of a map that ran here. */
    static List<String> ownFiles(IndexShuffleBlockResolver resolver, int shuffleId, long mapId) {
        File index = blockManager().diskBlockManager().getFile(new ShuffleIndexBlockId(shuffleId, mapId, 0));
        return Arrays.asList(resolver.getDataFile(shuffleId, mapId).getPath(), index.getPath());
    }

    /**
     * As {@link #ownFiles} for another executor's map, or null unless Spark reads that executor's disks and knows its
     * folders. It learns them the first time that its fetcher is asked.
     */
    static List<String> neighboursFiles(IndexShuffleBlockResolver resolver, int shuffleId, Block block) {
        return CHECKSUMS && isNeighbour(block.location) ? cachedFiles(resolver, shuffleId, block) : null;
    }

    /** Whether Spark's fetcher asks another process for output at {@code location}. */
    static boolean isRemote(BlockManagerId location) {
        return !isNeighbour(location) && !location.executorId().equals(FALLBACK_STORAGE);
    }

    /** Null if Spark keeps no shuffle checksums. */
    static String checksumAlgorithm(SparkConf conf) {
        return CHECKSUMS ? configuredChecksum(conf) : null;
    }

    /** What the holder of a damaged block finds on comparing it with its checksum, or null if it cannot tell. */
    @OnSpark(from = "3.2")
    static String diagnose(int shuffleId, Block block, String algorithm) {
        BlockManagerId at = block.location;
        Cause cause = blockManager()
                .blockStoreClient()
                .diagnoseCorruption(
                        at.host(),
                        at.port(),
                        at.executorId(),
                        shuffleId,
                        block.mapId,
                        block.partition,
                        DAMAGED,
                        algorithm);
        if (cause == Cause.DISK_ISSUE) {
            // It ends in Spark's own words, which operators search their logs for.
            return "Spark's checksum shows that it was damaged on disk (corrupted due to DISK_ISSUE)";
        }
        return cause == Cause.NETWORK_ISSUE ? "Spark's checksum shows that it is whole on disk" : null;
    }

    private static Iterator<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> mapSizes(
            MapOutputTracker tracker, ReadRange range) {
        return SparkRelease.isAtLeast(3, 1)
                ? mapSizesByExecutor(tracker, range)
                : Spark30.mapSizes(
                        tracker,
                        range.shuffleId,
                        range.startMap,
                        range.endMap,
                        range.startPartition,
                        range.endPartition);
    }

    @OnSpark(from = "3.1")
    private static Iterator<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> mapSizesByExecutor(
            MapOutputTracker tracker, ReadRange range) {
        return tracker.getMapSizesByExecutorId(
                range.shuffleId, range.startMap, range.endMap, range.startPartition, range.endPartition);
    }

    private static boolean isNeighbour(BlockManagerId location) {
        BlockManager manager = blockManager();
        return manager.hostLocalDirManager().isDefined()
                && location.host().equals(manager.blockManagerId().host());
    }

    private static BlockManager blockManager() {
        return SparkEnv.get().blockManager();
    }

    @OnSpark(from = "3.2")
    private static List<String> cachedFiles(IndexShuffleBlockResolver resolver, int shuffleId, Block block) {
        Option<String[]> dirs =
                blockManager().hostLocalDirManager().get().getCachedHostLocalDirsFor(block.location.executorId());
        if (dirs.isEmpty()) {
            return null;
        }
        return Arrays.asList(
                resolver.getDataFile(shuffleId, block.mapId, dirs).getPath(),
                resolver.getIndexFile(shuffleId, block.mapId, dirs).getPath());
    }

    /** With the permissions that the external shuffle service needs. */
    @OnSpark(from = "3.3")
    private static File servableTempFile(IndexShuffleBlockResolver resolver, File data) {
        return resolver.createTempFile(data);
    }

    @OnSpark(from = "3.2")
    private static void commitWithChecksums(
            IndexShuffleBlockResolver resolver, int shuffleId, long mapId, MapOutput output, File data) {
        resolver.writeMetadataFileAndCommit(shuffleId, mapId, output.lengths, output.checksums, data);
    }

    @OnSpark(from = "3.2")
    private static String configuredChecksum(SparkConf conf) {
        boolean enabled = (Boolean) conf.get(package$.MODULE$.SHUFFLE_CHECKSUM_ENABLED());
        return enabled ? conf.get(package$.MODULE$.SHUFFLE_CHECKSUM_ALGORITHM()) : null;
    }

    private static MethodHandle findOldCommit() {
        try {
            MethodType type = MethodType.methodType(void.class, int.class, long.class, long[].class, File.class);
            return MethodHandles.lookup().findVirtual(IndexShuffleBlockResolver.class, "writeIndexFileAndCommit", type);
        } catch (ReflectiveOperationException e) {
            throw SparkRelease.differs(e);
        }
    }
}
