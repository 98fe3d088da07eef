package faro.flink;

import faro.core.Client;
import faro.core.Layout;
import faro.core.Shuffle;
import faro.core.ShuffleSpec;
import java.io.Serializable;
import java.util.Optional;
import org.apache.flink.runtime.shuffle.PartitionDescriptor;
import org.apache.flink.util.FlinkRuntimeException;

/**
 * The Faro shuffle that holds one intermediate result, and where each producer's subpartitions lie in it.
 *
 * <p>All descriptors of a result refer to one instance, so a deployment carries its handle once. The handle holds
 * secrets, and no text shows it.
 */
final class Exchange implements Serializable {
    private static final long serialVersionUID = 1;

    /** Enough partitions to reach as many workers as a shuffle uses. */
    private static final int SPREAD_PARTITIONS = 128;

    final long id;

    /** Whether every consumer reads the same records, which are then stored once. */
    final boolean broadcast;

    private final byte[] handle;

    /** Why it has no handle, if it has none. */
    private final String refusal;

    // Producers take turns at `spread` runs of `stride` partitions.
    private final int spread;
    private final int stride;

    private Exchange(long id, boolean broadcast, byte[] handle, String refusal, int spread, int stride) {
        this.id = id;
        this.broadcast = broadcast;
        this.handle = handle;
        this.refusal = refusal;
        this.spread = spread;
        this.stride = stride;
    }

    /** Places the result that {@code first} is a part of. Empty means that no worker is usable. May wait for one. */
    static Optional<Exchange> register(Client client, long id, PartitionDescriptor first) {
        int producers = first.getTotalNumberOfPartitions();
        boolean broadcast = first.isBroadcast();
        boolean pointwise = !first.isAllToAllDistribution();
        // The producers of a pointwise edge may differ by one in their number of consumers.
        int stride = broadcast ? 1 : first.getNumberOfSubpartitions() + (pointwise ? 1 : 0);
        int spread = broadcast || pointwise ? Math.max(1, Math.min(producers, SPREAD_PARTITIONS / stride)) : 1;
        ShuffleSpec spec = new ShuffleSpec(id, producers, spread * stride, Layout.FRAMED);
        spec.declared = true;
        Shuffle shuffle = client.register(spec);
        if (shuffle.isLocal()) {
            client.unregister(id);
            return Optional.empty();
        }
        return Optional.of(new Exchange(id, broadcast, shuffle.handle, null, spread, stride));
    }

    /** Stands for a result that could not be placed, and fails each task that would write it. */
    static Exchange refused(long id, Throwable cause) {
        return new Exchange(id, true, null, cause.getMessage(), 1, 1);
    }

    Shuffle shuffle() {
        if (handle == null) {
            throw new FlinkRuntimeException("Faro could not place this result: " + refusal);
        }
        return new Shuffle(handle, spread * stride);
    }

    int partition(int producer, int subpartition) {
        if (!broadcast && subpartition >= stride) {
            throw new IllegalArgumentException(
                    "Faro's shuffle " + id + " has no room for subpartition " + subpartition);
        }
        return producer % spread * stride + (broadcast ? 0 : subpartition);
    }
}
