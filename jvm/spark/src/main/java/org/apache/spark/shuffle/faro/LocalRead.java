package org.apache.spark.shuffle.faro;

import faro.core.DataLostException;
import faro.core.Feed;
import faro.core.Inputs;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import scala.Tuple2;
import scala.collection.Iterator;

/**
 * Finds a reader's input in the local store. Faro reads the files on this host itself, where Spark would. The rest comes
 * through Spark's fetcher, under its limits, retries and authentication.
 */
final class LocalRead {
    /** Spark's tracker is asked about neighbouring maps together, if no more than this many lie between them. */
    private static final int NEAR = 4;

    private final LocalFiles files;
    private final ReadRange range;
    /** In order of location, map and partition. */
    private final List<Block> blocks;

    LocalRead(LocalFiles files, ReadRange range) {
        this.files = files;
        this.range = range;
        this.blocks = range.blocks();
    }

    Inputs inputs() {
        Inputs inputs = new Inputs();
        for (Block block : blocks) {
            inputs.add(block.map, block.mapId, block.partition);
        }
        if (files.namesAttempts) {
            inputs.allowReadAhead();
        }
        return inputs;
    }

    /** Begins to bring {@code feed} what it misses. */
    void start(Feed feed, TaskContext context, ShuffleReadMetricsReporter metrics) {
        String self = SparkEnv.get().executorId();
        List<Long> attempts = new ArrayList<>();
        List<String> paths = new ArrayList<>();
        NavigableMap<Integer, List<Block>> fetched = new TreeMap<>();
        for (int start = 0, end; start < blocks.size(); start = end) {
            Block first = blocks.get(start);
            end = start + 1;
            while (end < blocks.size() && blocks.get(end).map == first.map) {
                end++;
            }
            if (!feed.misses(first.mapId)) {
                continue;
            }
            List<String> onThisHost = first.location.executorId().equals(self)
                    ? SparkBlocks.ownFiles(files.resolver, range.shuffleId, first.mapId)
                    : SparkBlocks.neighboursFiles(files.resolver, range.shuffleId, first);
            if (onThisHost == null) {
                fetched.put(first.map, new ArrayList<>(blocks.subList(start, end)));
            } else {
                attempts.add(first.mapId);
                paths.addAll(onThisHost);
            }
        }
        feed.readFiles(attempts.stream().mapToLong(Long::longValue).toArray(), paths.toArray(new String[0]));
        if (!fetched.isEmpty()) {
            if (feed.reachEnd > range.endPartition) {
                readAhead(fetched, feed);
            }
            fetch(fetched, feed, context, metrics);
        }
    }

    /** The failure that makes Spark run the map again whose output is lost. */
    FetchFailedException describe(DataLostException loss) {
        Block lost = blocks.stream()
                .filter(block -> block.map == loss.map() && block.partition >= loss.partition())
                .findFirst()
                .orElseThrow(() -> loss);
        Throwable cause = loss;
        if (files.checksum != null && loss.partition() >= 0) {
            String diagnosis = SparkBlocks.diagnose(range.shuffleId, lost, files.checksum);
            cause = diagnosis == null ? loss : new DataLostException(loss.getMessage() + "; " + diagnosis, loss);
        }
        return SparkVersion.fetchFailed(lost.location, range.shuffleId, lost.mapId, lost.map, lost.partition, cause);
    }

    /** Adds to each map's blocks those that follow, as far as the feed reaches. */
    private void readAhead(NavigableMap<Integer, List<Block>> fetched, Feed feed) {
        for (Integer first = fetched.firstKey(), next; first != null; first = next) {
            int last = first;
            while ((next = fetched.higherKey(last)) != null && next - last <= NEAR + 1) {
                last = next;
            }
            List<Block> own = null;
            int map = -1;
            long bytes = 0;
            for (Block block : range.following(first, last + 1, feed.reachEnd).blocks()) {
                if (block.map != map) {
                    map = block.map;
                    own = fetched.get(map);
                    // The map may have been run again or moved since the tracker was last asked.
                    own = own != null
                                    && own.get(0).mapId == block.mapId
                                    && own.get(0).location.equals(block.location)
                            ? own
                            : null;
                    bytes = own == null
                            ? 0
                            : own.stream().mapToLong(known -> known.size).sum();
                }
                bytes += block.size;
                if (own != null && bytes <= feed.reachBytes) {
                    own.add(block);
                }
            }
        }
    }

    private void fetch(
            Map<Integer, List<Block>> fetched, Feed feed, TaskContext context, ShuffleReadMetricsReporter metrics) {
        Map<BlockManagerId, List<Block>> byLocation = new HashMap<>();
        Map<Long, Boolean> remote = new HashMap<>();
        for (List<Block> ofMap : fetched.values()) {
            Block first = ofMap.get(0);
            byLocation
                    .computeIfAbsent(first.location, location -> new ArrayList<>())
                    .addAll(ofMap);
            remote.put(first.mapId, SparkBlocks.isRemote(first.location));
        }
        Iterator<Tuple2<BlockId, InputStream>> streams =
                SparkFetcher.start(range.shuffleId, byLocation, files.namesAttempts, context, metrics);
        feed.readStreams(() -> streams.hasNext() ? SparkFetcher.stream(streams.next(), remote::get) : null);
    }
}
