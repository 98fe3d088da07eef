package org.apache.spark.shuffle.faro;

import faro.core.DataLostException;
import faro.core.FaroException;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.FetchFailedException;

/** Turns Faro's failures into the ones that Spark acts on, each naming the shuffle as Spark's UI does. */
final class Failures {
    /** In place of a map index, with which a straggler could make Spark drop an output that was just recomputed. */
    private static final int NO_MAP = -1;

    private Failures() {}

    static FaroException in(String action, int shuffleId, FaroException cause) {
        return new FaroException(message(action, shuffleId, cause), cause);
    }

    /** Throws a fetch failure if data is lost, and otherwise returns an error that only fails the task. */
    static RuntimeException inRead(ReadRange range, TaskContext context, FaroException cause) {
        if (!(cause instanceof DataLostException)) {
            return in("read", range.shuffleId, cause);
        }
        String message = message("read", range.shuffleId, cause);
        FetchFailedException failure = new FetchFailedException(
                MapLocation.ID, range.shuffleId, NO_MAP, NO_MAP, range.startPartition, message, cause);
        // Spark finds it there even if user code swallows it, or this thread is not the task's own.
        context.setFetchFailed(failure);
        throw unchecked(failure);
    }

    /** Throws a checked exception through Scala's interfaces, which declare none. */
    @SuppressWarnings("unchecked")
    static <T extends Throwable> RuntimeException unchecked(Throwable failure) throws T {
        throw (T) failure;
    }

    private static String message(String action, int shuffleId, FaroException cause) {
        return "Faro cannot " + action + " Spark's shuffle " + shuffleId + ": " + cause.getMessage();
    }
}
