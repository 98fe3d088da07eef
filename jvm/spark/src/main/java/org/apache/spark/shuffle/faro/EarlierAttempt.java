package org.apache.spark.shuffle.faro;

import faro.core.Client;
import faro.core.DataLostException;
import faro.core.Inputs;
import faro.core.PageReader;
import faro.core.Shuffle;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;

/**
 * Checks the files that an earlier attempt of a map left here, where all its attempts share one name.
 *
 * <p>Spark's commit keeps such files whenever their total length is right, and reports the sizes in their index. A map
 * that is run again for damage would then never mend it, and a damaged index could pass a partition off as empty.
 */
final class EarlierAttempt {
    private EarlierAttempt() {}

    static void removeIfDamaged(
            Client client,
            IndexShuffleBlockResolver resolver,
            FaroShuffleHandle<?, ?, ?> handle,
            long mapId,
            TaskContext context) {
        String[] paths =
                SparkBlocks.ownFiles(resolver, handle.shuffleId(), mapId).toArray(new String[0]);
        LongBuffer offsets;
        try {
            offsets = ByteBuffer.wrap(Files.readAllBytes(Paths.get(paths[1]))).asLongBuffer();
        } catch (IOException e) {
            // Spark keeps no files whose index is missing or unreadable.
            return;
        }
        Shuffle shuffle = handle.shuffle();
        boolean intact = offsets.limit() == shuffle.partitions + 1;
        for (int partition = 0; intact && partition < shuffle.partitions; partition++) {
            long length = offsets.get(partition + 1) - offsets.get(partition);
            intact = length == 0 || holds(client, shuffle, mapId, paths, partition, length, context);
        }
        if (!intact) {
            SparkBlocks.remove(resolver, handle.shuffleId(), mapId);
        }
    }

    /** Whether the {@code length} bytes that the index gives a partition are all of its blocks, and nothing else. */
    private static boolean holds(
            Client client, Shuffle shuffle, long mapId, String[] paths, int partition, long length, TaskContext task) {
        Inputs inputs = new Inputs();
        inputs.add(task.partitionId(), mapId, partition);
        try (PageReader pages = client.reader(shuffle, inputs, task::killTaskIfInterrupted)) {
            pages.feed().readFiles(new long[] {mapId}, paths);
            while (pages.next() > 0) {
                // Reading is what checks them.
            }
            return pages.stop().bytes == length;
        } catch (DataLostException e) {
            return false;
        }
    }
}
