package org.apache.spark.shuffle.faro;

import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.util.TaskCompletionListener;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Product2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** Records in the order of one of Spark's sorters, whose memory and files go at their end or else with the task. */
final class SortedIterator<K, C> extends AbstractIterator<Product2<K, C>> implements TaskCompletionListener {
    private final ExternalSorter<K, C, C> sorter;
    /** Null once they have ended, since they refer to all that was sorted in memory. */
    private Iterator<Product2<K, C>> sorted;

    SortedIterator(ExternalSorter<K, C, C> sorter, Iterator<Product2<K, C>> records, TaskContext context) {
        this.sorter = sorter;
        context.addTaskCompletionListener(this);
        sorter.insertAll(records);
        TaskMetrics metrics = context.taskMetrics();
        metrics.incMemoryBytesSpilled(sorter.memoryBytesSpilled());
        metrics.incDiskBytesSpilled(sorter.diskBytesSpilled());
        metrics.incPeakExecutionMemory(sorter.peakMemoryUsedBytes());
        sorted = sorter.iterator();
    }

    @Override
    public boolean hasNext() {
        if (sorted != null && !sorted.hasNext()) {
            sorted = null;
            sorter.stop();
        }
        return sorted != null;
    }

    @Override
    public Product2<K, C> next() {
        if (sorted == null) {
            throw new NoSuchElementException();
        }
        return sorted.next();
    }

    @Override
    public void onTaskCompletion(TaskContext ended) {
        sorter.stop();
    }
}
