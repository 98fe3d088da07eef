package org.apache.spark.shuffle.faro;

import faro.core.PageWriter;
import faro.core.TaskMemory;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.TaskMemoryManager;

/**
 * Charges a writer's native memory to its task, and pushes or spills when another consumer of the task needs it.
 *
 * <p>With off-heap memory disabled the charge falls on the heap's pool, the only one there is. Spark spills under the
 * memory manager's lock, from any of the task's threads, so the account is kept under that lock too.
 */
final class WriterMemory extends MemoryConsumer implements TaskMemory {
    private volatile PageWriter writer;
    private long peak;

    WriterMemory(TaskMemoryManager manager) {
        super(manager, manager.pageSizeBytes(), manager.getTungstenMemoryMode());
    }

    /** Must be called before any memory is acquired. */
    void spillFrom(PageWriter writer) {
        this.writer = writer;
    }

    long peak() {
        return peak;
    }

    @Override
    public long acquire(long bytes) {
        synchronized (taskMemoryManager) {
            long granted = acquireMemory(bytes);
            peak = Math.max(peak, getUsed());
            return granted;
        }
    }

    @Override
    public void release(long bytes) {
        synchronized (taskMemoryManager) {
            freeMemory(bytes);
        }
    }

    @Override
    public long spill(long size, MemoryConsumer trigger) {
        // A writer that is refused memory makes room by itself, without waiting for everything in flight.
        return trigger == this ? 0 : writer.spill();
    }
}
