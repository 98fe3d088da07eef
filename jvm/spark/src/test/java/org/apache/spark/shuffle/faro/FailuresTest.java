package org.apache.spark.shuffle.faro;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import faro.core.DataLostException;
import java.nio.file.Path;
import java.util.Arrays;
import org.apache.spark.FetchFailed;
import org.apache.spark.HashPartitioner;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.MapOutputTrackerWorker;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskContext$;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scala.Tuple2;

/** Which location a reader's loss names, against Spark's real trackers. */
class FailuresTest {
    @ParameterizedTest
    @CsvSource({"false, 512k", "true, 512k", "true, 0"})
    void aLossDropsMapOutputOnlyWhileSparkCountsOnTheLostAttempts(
            boolean onExecutor, String broadcastFrom, @TempDir Path directory) throws Exception {
        Worker worker = new Worker(directory);
        SparkConf conf = worker.sparkConf().set("spark.shuffle.mapOutput.minSizeForBroadcast", broadcastFrom);
        try (JavaSparkContext spark = new JavaSparkContext(conf)) {
            JavaPairRDD<Integer, Integer> shuffled = spark.parallelize(Arrays.asList(1, 2, 3, 4), 2)
                    .mapToPair(i -> new Tuple2<>(i, i))
                    .partitionBy(new HashPartitioner(2));
            assertEquals(4, shuffled.count());
            MapOutputTrackerMaster driver = (MapOutputTrackerMaster) spark.env().mapOutputTracker();
            // A tracker for each slow reader, so that each still remembers the first attempts when it fails.
            ReadRange duringRerun = range(onExecutor, driver, conf);
            ReadRange afterRerun = range(onExecutor, driver, conf);
            long first = duringRerun.inputs().fingerprint();
            assertEquals(first, afterRerun.inputs().fingerprint());

            assertEquals(MapLocation.ID, locationOfLoss(afterRerun, first));
            assertEquals(2, driver.getNumAvailableOutputs(0));

            driver.removeOutputsOnExecutor(MapLocation.ID.executorId());
            assertNull(locationOfLoss(duringRerun, first));

            assertEquals(4, shuffled.count());
            assertNull(locationOfLoss(afterRerun, first));
            assertEquals(
                    MapLocation.ID,
                    locationOfLoss(afterRerun, afterRerun.inputs().fingerprint()));
        } finally {
            worker.kill();
        }
    }

    private static ReadRange range(boolean onExecutor, MapOutputTrackerMaster driver, SparkConf conf) {
        MapOutputTracker tracker = driver;
        if (onExecutor) {
            tracker = new MapOutputTrackerWorker(conf);
            tracker.trackerEndpoint_$eq(driver.trackerEndpoint());
        }
        return new ReadRange(tracker, 0, 0, Integer.MAX_VALUE, 0, 1);
    }

    /** Fails a task from a thread that is not its own. */
    private static BlockManagerId locationOfLoss(ReadRange range, long fingerprint) {
        TaskContext task = TaskContext$.MODULE$.empty();
        FetchFailedException failure = assertThrows(FetchFailedException.class, () -> {
            throw Failures.fetchFailed(Failures.describe(range, fingerprint, new DataLostException("lost")), task);
        });
        assertSame(failure, task.fetchFailed().get());
        return ((FetchFailed) failure.toTaskFailedReason()).bmAddress();
    }
}
