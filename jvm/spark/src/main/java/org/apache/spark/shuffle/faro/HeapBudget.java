package org.apache.spark.shuffle.faro;

import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;

/**
 * Charges a growing heap structure to its task, and says when the structure has to be emptied.
 *
 * <p>Like Spark's own map-side sorter it gives nothing up on request, since its owner may be in the middle of a record.
 */
final class HeapBudget extends MemoryConsumer implements AutoCloseable {
    /** Usable without a grant, so that a task that is refused everything still makes headway. */
    private static final long FREE = 2 << 20;

    private final TaskContext context;
    private final long ceiling;
    private long allowed = FREE;
    private long peak;

    HeapBudget(TaskContext context, long ceiling) {
        super(context.taskMemoryManager(), context.taskMemoryManager().pageSizeBytes(), MemoryMode.ON_HEAP);
        this.context = context;
        this.ceiling = ceiling;
    }

    /** Whether the structure may stay at {@code size} bytes. If not, its owner empties it and calls {@link #reset}. */
    boolean allows(long size) {
        if (size > allowed && allowed < ceiling) {
            allowed += acquireMemory(Math.min(2 * size, ceiling) - allowed);
            peak = Math.max(peak, getUsed());
        }
        return size <= allowed;
    }

    void reset() {
        if (allowed > FREE) {
            freeMemory(allowed - FREE);
            allowed = FREE;
        }
    }

    @Override
    public long spill(long size, MemoryConsumer trigger) {
        return 0;
    }

    @Override
    public void close() {
        reset();
        context.taskMetrics().incPeakExecutionMemory(peak);
    }
}
