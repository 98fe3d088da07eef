package faro.flink;

import faro.core.Client;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.deployment.InputGateDeploymentDescriptor;
import org.apache.flink.runtime.deployment.ResultPartitionDeploymentDescriptor;
import org.apache.flink.runtime.executiongraph.ExecutionAttemptID;
import org.apache.flink.runtime.executiongraph.PartitionInfo;
import org.apache.flink.runtime.io.network.NettyShuffleServiceFactory;
import org.apache.flink.runtime.io.network.api.writer.ResultPartitionWriter;
import org.apache.flink.runtime.io.network.partition.PartitionProducerStateProvider;
import org.apache.flink.runtime.io.network.partition.ResultPartition;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionType;
import org.apache.flink.runtime.io.network.partition.consumer.IndexedInputGate;
import org.apache.flink.runtime.io.network.partition.consumer.SingleInputGate;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;
import org.apache.flink.runtime.shuffle.ShuffleEnvironment;
import org.apache.flink.runtime.shuffle.ShuffleEnvironmentContext;
import org.apache.flink.runtime.shuffle.ShuffleIOOwnerContext;
import org.apache.flink.runtime.shuffle.ShuffleMetrics;
import org.apache.flink.runtime.shuffle.UnknownShuffleDescriptor;

/**
 * The TaskManager's side: Faro's writers and gates for the results that the master gave to Faro, and Flink's own for
 * the others. It keeps nothing of a task that has ended.
 */
@SuppressWarnings("try") // Flink declares what close may throw.
final class FaroShuffleEnvironment implements ShuffleEnvironment<ResultPartitionWriter, IndexedInputGate> {
    private final NativeBudget budget;
    private final Client client;
    private final ShuffleEnvironment<ResultPartition, SingleInputGate> netty;

    /** The gates of each running task, for producers that finish after it was deployed. */
    private final Map<ExecutionAttemptID, List<FaroInputGate>> gates = new ConcurrentHashMap<>();

    FaroShuffleEnvironment(ShuffleEnvironmentContext context) {
        FlinkSettings settings = new FlinkSettings(context.getConfiguration());
        budget = new NativeBudget(settings.nativeMemory());
        client = settings.openClient(settings.nativeMemory(), context.getNumberOfSlots());
        netty = new NettyShuffleServiceFactory().createShuffleEnvironment(context);
    }

    @Override
    public int start() throws IOException {
        return netty.start();
    }

    @Override
    public ShuffleIOOwnerContext createShuffleIOOwnerContext(String name, ExecutionAttemptID task, MetricGroup parent) {
        return netty.createShuffleIOOwnerContext(name, task, parent);
    }

    @Override
    public List<ResultPartitionWriter> createResultPartitionWriters(
            ShuffleIOOwnerContext owner, List<ResultPartitionDeploymentDescriptor> partitions) {
        List<ResultPartitionDeploymentDescriptor> notFaros = partitions.stream()
                .filter(partition -> !isFaros(partition.getShuffleDescriptor()))
                .collect(Collectors.toList());
        Iterator<ResultPartition> others =
                netty.createResultPartitionWriters(owner, notFaros).iterator();
        List<ResultPartitionWriter> writers = new ArrayList<>();
        for (ResultPartitionDeploymentDescriptor partition : partitions) {
            writers.add(
                    isFaros(partition.getShuffleDescriptor())
                            ? new FaroResultPartition(owner.getOwnerName(), writers.size(), partition, client, budget)
                            : others.next());
        }
        return writers;
    }

    /**
     * Flink's own service makes a gate for every input, in which Faro's producers are unknown. That works out each
     * channel's subpartitions, whatever the version, and takes no buffer unless the gate is set up.
     */
    @Override
    public List<IndexedInputGate> createInputGates(
            ShuffleIOOwnerContext owner,
            PartitionProducerStateProvider states,
            List<InputGateDeploymentDescriptor> inputs) {
        List<ShuffleDescriptor[]> producers =
                inputs.stream().map(FaroShuffleEnvironment::hideFaros).collect(Collectors.toList());
        ExecutionAttemptID task = owner.getExecutionAttemptID();
        List<IndexedInputGate> all = new ArrayList<>();
        List<FaroInputGate> faros = new ArrayList<>();
        for (SingleInputGate own : netty.createInputGates(owner, states, inputs)) {
            ShuffleDescriptor[] known = producers.get(own.getGateIndex());
            boolean mayBeFaros = own.getConsumedPartitionType() == ResultPartitionType.BLOCKING
                    && (Arrays.stream(known).anyMatch(FaroShuffleEnvironment::isFaros)
                            || Arrays.stream(known).allMatch(ShuffleDescriptor::isUnknown));
            if (mayBeFaros) {
                FaroInputGate gate = new FaroInputGate(own, client, budget, () -> gates.remove(task));
                Arrays.stream(known).filter(producer -> !producer.isUnknown()).forEach(gate::learn);
                faros.add(gate);
                all.add(gate);
            } else {
                all.add(own);
            }
        }
        if (!faros.isEmpty()) {
            gates.put(task, faros);
        }
        return all;
    }

    @Override
    public boolean updatePartitionInfo(ExecutionAttemptID consumer, PartitionInfo info)
            throws IOException, InterruptedException {
        ShuffleDescriptor producer = info.getShuffleDescriptor();
        List<FaroInputGate> waiting = gates.getOrDefault(consumer, new ArrayList<>());
        boolean updated = false;
        if (!isFaros(producer)) {
            for (FaroInputGate gate : waiting) {
                gate.prepareOwnFor(producer);
            }
            updated = netty.updatePartitionInfo(consumer, info);
        }
        for (FaroInputGate gate : waiting) {
            updated |= gate.learn(producer);
        }
        return updated;
    }

    @Override
    public void releasePartitionsLocally(Collection<ResultPartitionID> partitions) {
        netty.releasePartitionsLocally(partitions);
    }

    @Override
    public Collection<ResultPartitionID> getPartitionsOccupyingLocalResources() {
        return netty.getPartitionsOccupyingLocalResources();
    }

    @Override
    public Optional<ShuffleMetrics> getMetricsIfPartitionOccupyingLocalResource(ResultPartitionID partition) {
        return netty.getMetricsIfPartitionOccupyingLocalResource(partition);
    }

    @Override
    public void close() throws Exception {
        try {
            client.close();
        } finally {
            netty.close();
        }
    }

    private static boolean isFaros(ShuffleDescriptor descriptor) {
        return descriptor instanceof FaroShuffleDescriptor;
    }

    /** Makes Faro's producers unknown in the input's own array, and returns them all as they were. */
    private static ShuffleDescriptor[] hideFaros(InputGateDeploymentDescriptor input) {
        ShuffleDescriptor[] producers = input.getShuffleDescriptors();
        ShuffleDescriptor[] before = producers.clone();
        Arrays.setAll(
                producers,
                i -> isFaros(before[i]) ? new UnknownShuffleDescriptor(before[i].getResultPartitionID()) : before[i]);
        return before;
    }
}
