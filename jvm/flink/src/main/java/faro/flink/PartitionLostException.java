package faro.flink;

import org.apache.flink.runtime.io.network.partition.PartitionException;

/** Makes Flink run a partition's producer again, and not just its consumer. */
final class PartitionLostException extends PartitionException {
    private static final long serialVersionUID = 1;

    PartitionLostException(FaroShuffleDescriptor partition, Throwable cause) {
        super("No copy is left of " + partition, partition.getResultPartitionID(), cause);
    }
}
