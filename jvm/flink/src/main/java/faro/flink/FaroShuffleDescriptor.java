package faro.flink;

import java.util.Optional;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;

/** One attempt's output on Faro's workers. It is tied to no TaskManager, so it outlives the one that wrote it. */
final class FaroShuffleDescriptor implements ShuffleDescriptor {
    private static final long serialVersionUID = 1;

    final Exchange exchange;
    final long attempt;
    private final ResultPartitionID id;

    FaroShuffleDescriptor(ResultPartitionID id, Exchange exchange, long attempt) {
        this.id = id;
        this.exchange = exchange;
        this.attempt = attempt;
    }

    /** The producer's index, which is its map in Faro. */
    int producer() {
        return id.getPartitionId().getPartitionNumber();
    }

    int partition(int subpartition) {
        return exchange.partition(producer(), subpartition);
    }

    @Override
    public ResultPartitionID getResultPartitionID() {
        return id;
    }

    @Override
    public Optional<ResourceID> storesLocalResourcesOn() {
        return Optional.empty();
    }

    @Override
    public String toString() {
        return id + " (attempt " + attempt + " in Faro's shuffle " + exchange.id + ")";
    }
}
