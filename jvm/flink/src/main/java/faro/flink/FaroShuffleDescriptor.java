package faro.flink;

import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.Optional;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.executiongraph.ExecutionAttemptID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.jobgraph.IntermediateResultPartitionID;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;
import org.apache.flink.shaded.netty4.io.netty.buffer.ByteBuf;
import org.apache.flink.shaded.netty4.io.netty.buffer.Unpooled;

/** One attempt's output on Faro's workers. It is tied to no TaskManager, so it outlives the one that wrote it. */
final class FaroShuffleDescriptor implements ShuffleDescriptor {
    private static final long serialVersionUID = 1;

    final Exchange exchange;
    final long attempt;

    /** Serialized as plain bytes. Every consumer reads every descriptor, and as objects this is most of that work. */
    private transient ResultPartitionID id;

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

    private void writeObject(ObjectOutputStream out) throws IOException {
        out.defaultWriteObject();
        ByteBuf bytes = Unpooled.buffer();
        id.getPartitionId().writeTo(bytes);
        id.getProducerId().writeTo(bytes);
        out.writeInt(bytes.readableBytes());
        bytes.readBytes(out, bytes.readableBytes());
    }

    private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
        in.defaultReadObject();
        byte[] array = new byte[in.readInt()];
        in.readFully(array);
        ByteBuf bytes = Unpooled.wrappedBuffer(array);
        id = new ResultPartitionID(
                IntermediateResultPartitionID.fromByteBuf(bytes), ExecutionAttemptID.fromByteBuf(bytes));
    }
}
