package faro.flink;

import faro.core.Client;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.apache.flink.runtime.checkpoint.channel.InputChannelInfo;
import org.apache.flink.runtime.event.TaskEvent;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.apache.flink.runtime.io.network.partition.ResultPartitionType;
import org.apache.flink.runtime.io.network.partition.consumer.BufferOrEvent;
import org.apache.flink.runtime.io.network.partition.consumer.IndexedInputGate;
import org.apache.flink.runtime.io.network.partition.consumer.InputChannel;
import org.apache.flink.runtime.io.network.partition.consumer.SingleInputGate;
import org.apache.flink.runtime.jobgraph.IntermediateResultPartitionID;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;

/**
 * One blocking input of a task. It starts to read once it knows the producer of every channel.
 *
 * <p>Flink's own gate for the input describes the channels. It also does the reading if producers that were unknown at
 * deployment turn out to have found no worker. One thread at a time polls, and any thread may teach or close it.
 */
final class FaroInputGate extends IndexedInputGate {
    private final SingleInputGate own;
    private final Client client;
    private final NativeBudget budget;
    private final Runnable onClose;

    /** Done when every producer is known, or the gate is closed. */
    private final CompletableFuture<Void> ready = new CompletableFuture<>();

    // Guarded by this.
    private final Set<IntermediateResultPartitionID> unknown = new HashSet<>();
    private final Map<IntermediateResultPartitionID, ShuffleDescriptor> producers = new HashMap<>();
    private boolean hasFaroProducer;
    private boolean ownIsSetUp;
    private boolean isClosed;

    // At most one of these is ever set.
    private volatile GateReader reader;
    private volatile boolean ownReads;

    FaroInputGate(SingleInputGate own, Client client, NativeBudget budget, Runnable onClose) {
        this.own = own;
        this.client = client;
        this.budget = budget;
        this.onClose = onClose;
        for (int channel = 0; channel < own.getNumberOfInputChannels(); channel++) {
            unknown.add(partitionOf(channel));
        }
    }

    /** Flink's gate sets up each channel that it is told of, and cannot be set up itself after that. */
    synchronized void prepareOwnFor(ShuffleDescriptor producer) throws IOException {
        if (!ownIsSetUp
                && !isClosed
                && unknown.contains(producer.getResultPartitionID().getPartitionId())) {
            ownIsSetUp = true;
            own.setup();
        }
    }

    /** Returns whether the gate was waiting for this producer. */
    boolean learn(ShuffleDescriptor producer) {
        boolean knowsAll;
        synchronized (this) {
            IntermediateResultPartitionID partition =
                    producer.getResultPartitionID().getPartitionId();
            if (!unknown.remove(partition)) {
                return false;
            }
            producers.put(partition, producer);
            hasFaroProducer |= producer instanceof FaroShuffleDescriptor;
            knowsAll = unknown.isEmpty();
        }
        if (knowsAll) {
            ready.complete(null);
        }
        return true;
    }

    /** Fetching starts with the first poll, so an input that the task leaves for later holds no memory. */
    @Override
    public Optional<BufferOrEvent> pollNext() throws IOException, InterruptedException {
        if (!ready.isDone()) {
            return Optional.empty();
        }
        start();
        return ownReads ? own.pollNext() : Optional.ofNullable(reader.poll());
    }

    @Override
    public Optional<BufferOrEvent> getNext() throws IOException, InterruptedException {
        try {
            ready.get();
        } catch (ExecutionException e) {
            throw new IOException(e);
        }
        Optional<BufferOrEvent> next;
        do {
            next = pollNext();
            if (ownReads && !next.isPresent()) {
                return own.getNext();
            }
        } while (!next.isPresent() && !isFinished());
        return next;
    }

    /** A poll waits briefly by itself, so there is nothing else to wait for. */
    @Override
    public CompletableFuture<?> getAvailableFuture() {
        return ownReads ? own.getAvailableFuture() : ready.isDone() ? AVAILABLE : ready;
    }

    @Override
    public boolean isFinished() {
        return reader == null ? own.isFinished() : reader.isFinished();
    }

    @Override
    public EndOfDataStatus hasReceivedEndOfData() {
        return reader == null ? own.hasReceivedEndOfData() : reader.endOfData();
    }

    @Override
    public List<InputChannelInfo> getUnfinishedChannels() {
        return reader == null ? own.getUnfinishedChannels() : reader.unfinishedChannels();
    }

    @Override
    public void close() throws IOException {
        synchronized (this) {
            isClosed = true;
        }
        ready.complete(null);
        onClose.run();
        if (reader != null) {
            reader.close();
        }
        own.close();
    }

    private synchronized void start() throws IOException {
        if (isClosed) {
            throw new CancelTaskException("The input gate is closed");
        }
        if (reader != null || ownReads) {
            return;
        }
        if (hasFaroProducer) {
            ShuffleDescriptor[] ofChannels = new ShuffleDescriptor[own.getNumberOfInputChannels()];
            Arrays.setAll(ofChannels, channel -> producers.get(partitionOf(channel)));
            reader = new GateReader(client, budget, own, ofChannels);
        } else {
            own.requestPartitions();
            ownReads = true;
        }
    }

    private IntermediateResultPartitionID partitionOf(int channel) {
        return own.getChannel(channel).getPartitionId().getPartitionId();
    }

    @Override
    public int getGateIndex() {
        return own.getGateIndex();
    }

    @Override
    public int getNumberOfInputChannels() {
        return own.getNumberOfInputChannels();
    }

    @Override
    public InputChannel getChannel(int channel) {
        return own.getChannel(channel);
    }

    // The rest concerns buffers, checkpoints and running producers, of which a blocking input has none.

    @Override
    public void setup() {}

    @Override
    public void requestPartitions() {}

    @Override
    public void finishReadRecoveredState() {}

    @Override
    public CompletableFuture<Void> getStateConsumedFuture() {
        return CompletableFuture.completedFuture(null);
    }

    @Override
    public void acknowledgeAllRecordsProcessed(InputChannelInfo channel) {}

    @Override
    public void triggerDebloating() {}

    @Override
    public void sendTaskEvent(TaskEvent event) {
        throw new UnsupportedOperationException("The producers of a blocking result take no events");
    }

    @Override
    public void resumeConsumption(InputChannelInfo channel) {
        resumeGateConsumption();
    }

    // These override methods of Flink 2.

    @SuppressWarnings("DoNotCallSuggester")
    public void resumeGateConsumption() {
        throw new UnsupportedOperationException("A blocking result cannot be aligned, in Flink's own shuffle either");
    }

    public CompletableFuture<Void> getBufferFilteringCompleteFuture() {
        return getStateConsumedFuture();
    }

    public ResultPartitionType getConsumedPartitionType() {
        return own.getConsumedPartitionType();
    }

    public void setCheckpointingDuringRecoveryEnabled(boolean enabled) {}

    public boolean isCheckpointingDuringRecoveryEnabled() {
        return false;
    }
}
