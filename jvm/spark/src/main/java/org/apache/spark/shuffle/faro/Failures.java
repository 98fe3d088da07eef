package org.apache.spark.shuffle.faro;

import faro.core.DataLostException;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.FetchFailedException;

/** Throws the checked exceptions that Spark acts on through Scala's interfaces, which declare none. */
final class Failures {
    /** In place of a map index, with which a straggler could make Spark drop an output that was just recomputed. */
    private static final int NO_MAP = -1;

    private Failures() {}

    /** Throws the failure that makes Spark run the maps again. */
    static RuntimeException fetchFailed(ReadRange range, TaskContext context, DataLostException cause) {
        FetchFailedException failure = new FetchFailedException(
                MapLocation.ID, range.shuffleId, NO_MAP, NO_MAP, range.startPartition, cause.getMessage(), cause);
        // Spark finds it there even if user code swallows it, or this thread is not the task's own.
        context.setFetchFailed(failure);
        throw unchecked(failure);
    }

    /** Throws {@code failure} as it is. The return type only lets callers write {@code throw}. */
    @SuppressWarnings("unchecked")
    static <T extends Throwable> RuntimeException unchecked(Throwable failure) throws T {
        throw (T) failure;
    }
}
