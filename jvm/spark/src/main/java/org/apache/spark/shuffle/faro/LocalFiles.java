package org.apache.spark.shuffle.faro;

import faro.core.Destination;
import faro.core.FaroException;
import faro.core.MapOutput;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The local store's files on this executor. They are Spark's own, made and committed by its resolver, so it serves and
 * migrates them as it does any. Safe for any thread.
 */
final class LocalFiles {
    private static final Logger LOG = LoggerFactory.getLogger(LocalFiles.class);

    final IndexShuffleBlockResolver resolver;

    /** The algorithm of Spark's shuffle checksums, or null if maps write none. */
    final String checksum;

    /** Whether each attempt's files have a name of their own, and can be fetched many partitions at a time. */
    final boolean namesAttempts;

    private final Map<Integer, Set<Long>> written = new ConcurrentHashMap<>();

    LocalFiles(SparkConf conf, IndexShuffleBlockResolver resolver) {
        this.resolver = resolver;
        this.namesAttempts = SparkRelease.isAtLeast(3, 0) && !new SparkSettings(conf).usesOldFetchProtocol();
        String algorithm = SparkBlocks.checksumAlgorithm(conf);
        if (algorithm != null && !Arrays.asList("ADLER32", "CRC32", "CRC32C").contains(algorithm)) {
            LOG.warn("Faro writes no {} checksums. It still finds damaged map output, but not the cause.", algorithm);
            algorithm = null;
        }
        this.checksum = algorithm;
    }

    /** Makes the temporary file of a map that is about to run. */
    Pending create(int shuffleId, long mapId) {
        File file = SparkBlocks.tempDataFile(resolver, shuffleId, mapId);
        try {
            file.createNewFile();
        } catch (IOException e) {
            throw unwritable(shuffleId, file, e);
        }
        return new Pending(shuffleId, mapId, file);
    }

    /** Deletes what this executor's maps wrote of a shuffle. */
    void remove(int shuffleId) {
        Set<Long> mapIds = written.remove(shuffleId);
        if (mapIds != null) {
            mapIds.forEach(mapId -> SparkBlocks.remove(resolver, shuffleId, mapId));
        }
    }

    private static FaroException unwritable(int shuffleId, File file, IOException cause) {
        return new FaroException(
                "shuffle " + shuffleId + ": cannot write map output in " + file.getParent() + ": " + cause.getMessage(),
                cause);
    }

    /** A data file that is deleted on {@link #close} unless it was committed. */
    final class Pending implements AutoCloseable {
        private final int shuffleId;
        private final long mapId;
        private final File file;

        private Pending(int shuffleId, long mapId, File file) {
            this.shuffleId = shuffleId;
            this.mapId = mapId;
            this.file = file;
        }

        Destination destination() {
            return new Destination(file, checksum);
        }

        /** Returns the sizes to report for planning. */
        long[] commit(MapOutput output) {
            written.computeIfAbsent(shuffleId, id -> ConcurrentHashMap.newKeySet())
                    .add(mapId);
            long[] ours = output.lengths.clone();
            try {
                SparkBlocks.commit(resolver, shuffleId, mapId, output, file);
            } catch (IOException e) {
                throw unwritable(shuffleId, file, e);
            }
            // Spark keeps an earlier attempt's files of the same name, and puts their lengths in place of these.
            return Arrays.equals(ours, output.lengths) ? output.weights : output.lengths;
        }

        @Override
        public void close() {
            if (!file.delete() && file.exists()) {
                LOG.warn("Cannot delete {}", file);
            }
        }
    }
}
