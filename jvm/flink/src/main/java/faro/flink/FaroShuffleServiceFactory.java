package faro.flink;

import org.apache.flink.runtime.io.network.NettyShuffleServiceFactory;
import org.apache.flink.runtime.io.network.api.writer.ResultPartitionWriter;
import org.apache.flink.runtime.io.network.partition.consumer.IndexedInputGate;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;
import org.apache.flink.runtime.shuffle.ShuffleEnvironment;
import org.apache.flink.runtime.shuffle.ShuffleEnvironmentContext;
import org.apache.flink.runtime.shuffle.ShuffleMaster;
import org.apache.flink.runtime.shuffle.ShuffleMasterContext;
import org.apache.flink.runtime.shuffle.ShuffleServiceFactory;
import org.apache.flink.runtime.util.EnvironmentInformation;

/**
 * What {@code shuffle-service-factory.class} names. Faro keeps blocking results, and Flink's own service all others.
 *
 * <p>The version is checked before any class that depends on it is loaded.
 */
public final class FaroShuffleServiceFactory
        implements ShuffleServiceFactory<ShuffleDescriptor, ResultPartitionWriter, IndexedInputGate> {
    @Override
    public ShuffleMaster<ShuffleDescriptor> createShuffleMaster(ShuffleMasterContext context) {
        checkVersion();
        return new FaroShuffleMaster(
                new FlinkSettings(context.getConfiguration()),
                new NettyShuffleServiceFactory().createShuffleMaster(context));
    }

    @Override
    public ShuffleEnvironment<ResultPartitionWriter, IndexedInputGate> createShuffleEnvironment(
            ShuffleEnvironmentContext context) {
        checkVersion();
        return new FaroShuffleEnvironment(context);
    }

    private static void checkVersion() {
        String version = EnvironmentInformation.getVersion();
        if (!version.matches("(1\\.20|2\\.3)([.-].*)?")) {
            throw new UnsupportedOperationException("Faro supports Flink 1.20 and 2.3, and this is Flink " + version);
        }
    }
}
