package faro.flink;

import faro.core.Cancellation;
import faro.core.Client;
import faro.core.Destination;
import faro.core.PageWriter;
import faro.core.TaskMemory;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.checkpoint.CheckpointException;
import org.apache.flink.runtime.deployment.ResultPartitionDeploymentDescriptor;
import org.apache.flink.runtime.event.AbstractEvent;
import org.apache.flink.runtime.io.network.api.EndOfData;
import org.apache.flink.runtime.io.network.api.EndOfPartitionEvent;
import org.apache.flink.runtime.io.network.api.StopMode;
import org.apache.flink.runtime.io.network.partition.BufferAvailabilityListener;
import org.apache.flink.runtime.io.network.partition.ResultPartition;
import org.apache.flink.runtime.io.network.partition.ResultPartitionManager;
import org.apache.flink.runtime.io.network.partition.ResultSubpartitionView;

/**
 * Writes one attempt's output to the workers. It has no buffer pool, and its TaskManager does not track it.
 *
 * <p>It counts the bytes that Flink's own shuffle would, so the scheduler makes the same plans. One thread at a time
 * writes; the task's thread sets it up and closes it, and any thread may fail it.
 */
final class FaroResultPartition extends ResultPartition {
    private final FaroShuffleDescriptor descriptor;
    private final Client client;
    private final NativeBudget budget;

    /** Subpartition {@code s} is Faro's partition {@code first + s * step}. */
    private final int first;

    private final int step;
    private final long[] bytes;

    private PageWriter writer;
    private boolean hasEndedData;

    FaroResultPartition(
            String task, int index, ResultPartitionDeploymentDescriptor partition, Client client, NativeBudget budget) {
        super(
                task,
                index,
                partition.getShuffleDescriptor().getResultPartitionID(),
                partition.getPartitionType(),
                partition.getNumberOfSubpartitions(),
                partition.getMaxParallelism(),
                new ResultPartitionManager(),
                null,
                null);
        isNumberOfPartitionConsumerUndefined(partition.isNumberOfPartitionConsumerUndefined());
        this.descriptor = (FaroShuffleDescriptor) partition.getShuffleDescriptor();
        this.client = client;
        this.budget = budget;
        this.first = descriptor.partition(0);
        this.step = descriptor.partition(numSubpartitions - 1) == first ? 0 : 1;
        this.bytes = new long[numSubpartitions];
    }

    @Override
    public synchronized void setup() {
        writer = client.writer(
                descriptor.exchange.shuffle(),
                descriptor.producer(),
                descriptor.attempt,
                Destination.NONE,
                new Memory(),
                Cancellation.NONE);
    }

    /** On a broadcast edge only latency markers come this way, and they reach every consumer. */
    @Override
    public void emitRecord(ByteBuffer record, int subpartition) {
        int length = record.remaining();
        bytes[subpartition] += length;
        numBytesOut.inc(length);
        writer.write(first + subpartition * step, record.array(), record.arrayOffset() + record.position(), length);
    }

    @Override
    public void broadcastRecord(ByteBuffer record) {
        countForAll(record.remaining());
        writeToAll(record.array(), record.arrayOffset() + record.position(), record.remaining());
    }

    @Override
    public void broadcastEvent(AbstractEvent event, boolean isPriorityEvent) throws IOException {
        countForAll(Events.size(event));
        byte[] record = Events.toRecord(event);
        writeToAll(record, 0, record.length);
    }

    /** Only the producer knows whether its consumers expect this event, so it is stored. */
    @Override
    public void notifyEndOfData(StopMode mode) throws IOException {
        if (!hasEndedData) {
            hasEndedData = true;
            broadcastEvent(new EndOfData(mode), false);
        }
    }

    @Override
    public void finish() throws IOException {
        checkInProduceState();
        writer.finish();
        // Gates make this event themselves, once their input is proven complete.
        countForAll(Events.size(EndOfPartitionEvent.INSTANCE));
        for (int subpartition = 0; subpartition < numSubpartitions; subpartition++) {
            resultPartitionBytes.inc(subpartition, bytes[subpartition]);
        }
        super.finish();
    }

    @Override
    public void fail(Throwable cause) {
        release(cause);
    }

    @Override
    protected void releaseInternal() {
        close();
    }

    @Override
    public synchronized void close() {
        if (writer != null) {
            writer.close();
        }
    }

    private void countForAll(int length) {
        resultPartitionBytes.incAll(length);
        numBytesOut.inc((long) length * numSubpartitions);
    }

    private void writeToAll(byte[] record, int offset, int length) {
        for (int partition = first; partition <= first + (numSubpartitions - 1) * step; partition++) {
            writer.write(partition, record, offset, length);
        }
    }

    private final class Memory implements TaskMemory {
        private boolean hasAny;

        /** With no grant at all, a writer pushes each page before it fills the next. */
        @Override
        public long acquire(long wanted) {
            if (budget.take(wanted)) {
                hasAny = true;
                return wanted;
            }
            if (!hasAny) {
                writer.spill();
            }
            return 0;
        }

        @Override
        public void release(long granted) {
            budget.give(granted);
        }
    }

    // The rest concerns buffers, checkpoints and local readers, of which there are none.

    @Override
    protected void setupInternal() {}

    @Override
    public CompletableFuture<?> getAvailableFuture() {
        return AVAILABLE;
    }

    @Override
    public void setMaxOverdraftBuffersPerGate(int buffers) {}

    @Override
    public void flushAll() {}

    @Override
    public void flush(int subpartition) {}

    @Override
    public void alignedBarrierTimeout(long checkpoint) {}

    @Override
    public void abortCheckpoint(long checkpoint, CheckpointException cause) {}

    @Override
    public int getNumberOfQueuedBuffers() {
        return 0;
    }

    @Override
    public int getNumberOfQueuedBuffers(int subpartition) {
        return 0;
    }

    @Override
    public long getSizeOfQueuedBuffersUnsafe() {
        return 0;
    }

    /** Overrides a method of Flink 2. */
    public int getBuffersCountUnsafe(int subpartition) {
        return 0;
    }

    @Override
    protected ResultSubpartitionView createSubpartitionView(int subpartition, BufferAvailabilityListener listener) {
        throw new UnsupportedOperationException(descriptor + " is read from Faro's workers");
    }
}
