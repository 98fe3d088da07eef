package org.apache.spark.shuffle.faro;

import faro.core.DataLostException;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.storage.BlockManagerId;

/** Throws the checked exceptions that Spark acts on through Scala's interfaces, which declare none. */
final class Failures {
    /** In place of a map index, with which a straggler could make Spark drop an output that was just recomputed. */
    private static final int NO_MAP = -1;

    private Failures() {}

    /** Throws the failure that makes Spark run the stage again, and the maps whose output it names. */
    static RuntimeException fetchFailed(FetchFailedException failure, TaskContext context) {
        // Spark finds it there even if user code swallows it, or this thread is not the task's own.
        context.setFetchFailed(failure);
        throw unchecked(failure);
    }

    /** Throws {@code failure} as it is. The return type only lets callers write {@code throw}. */
    @SuppressWarnings("unchecked")
    static <T extends Throwable> RuntimeException unchecked(Throwable failure) throws T {
        throw (T) failure;
    }

    /**
     * What to tell Spark of a loss on the workers, given the fingerprint of the inputs that the reader was opened with.
     *
     * <p>A failure that names {@link MapLocation#ID} drops all map output, and Spark's epochs do not stop a slow task
     * from doing so again for a loss that has been dealt with. One that names no location drops nothing.
     */
    static FetchFailedException describe(ReadRange range, long fingerprint, DataLostException cause) {
        BlockManagerId location = null;
        try {
            if (range.currentInputs().fingerprint() == fingerprint) {
                location = MapLocation.ID;
            }
        } catch (Exception e) {
            if (e instanceof FetchFailedException) {
                // Spark has dropped the outputs already.
                e.addSuppressed(cause);
                return (FetchFailedException) e;
            }
            // The driver cannot say. If the loss stands, the stage's next attempt finds it.
            cause.addSuppressed(e);
        }
        return SparkVersion.fetchFailed(location, range.shuffleId, NO_MAP, NO_MAP, range.startPartition, cause);
    }
}
