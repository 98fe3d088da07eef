package faro.flink;

import faro.core.Client;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionType;
import org.apache.flink.runtime.shuffle.JobShuffleContext;
import org.apache.flink.runtime.shuffle.PartitionDescriptor;
import org.apache.flink.runtime.shuffle.ProducerDescriptor;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;
import org.apache.flink.runtime.shuffle.ShuffleMaster;
import org.apache.flink.runtime.shuffle.TaskInputsOutputsDescriptor;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The JobManager's side. It holds one Faro master for all its jobs, under a random name that no job's id is part of.
 *
 * <p>It takes no snapshots: what the master knows ends with the process, so the next JobManager has to run a batch job
 * from its start.
 */
@SuppressWarnings("try") // Flink declares what close may throw.
final class FaroShuffleMaster implements ShuffleMaster<ShuffleDescriptor> {
    private static final Logger LOG = LoggerFactory.getLogger(FaroShuffleMaster.class);

    private final FlinkSettings settings;
    private final ShuffleMaster<?> netty;
    private final Client client;
    private final Results results;

    FaroShuffleMaster(FlinkSettings settings, ShuffleMaster<?> netty) {
        this.settings = settings;
        this.netty = netty;
        this.client = settings.openClient(0, 1);
        this.results = new Results(client, settings.placingPatience());
    }

    @Override
    public void start() throws Exception {
        if (settings.asksForJobRecovery()) {
            LOG.warn("execution.batch.job-recovery.enabled has no effect with Faro: after a JobManager fails, "
                    + "its batch jobs run again from the start");
        }
        netty.start();
        settings.startMaster(client);
        client.onLoss(results::lose);
    }

    @Override
    public void registerJob(JobShuffleContext context) {
        netty.registerJob(context);
        results.addJob(context);
    }

    @Override
    public void unregisterJob(JobID job) {
        results.removeJob(job);
        netty.unregisterJob(job);
    }

    @Override
    public CompletableFuture<ShuffleDescriptor> registerPartitionWithProducer(
            JobID job, PartitionDescriptor partition, ProducerDescriptor producer) {
        // A persistent result outlives its job, and only TaskManagers can tell the ResourceManager of one.
        if (partition.getPartitionType() != ResultPartitionType.BLOCKING) {
            return registerWithNetty(job, partition, producer);
        }
        ResultPartitionID id = new ResultPartitionID(partition.getPartitionId(), producer.getProducerExecutionId());
        return results.register(job, partition, id).thenCompose(descriptor -> descriptor
                .map(CompletableFuture::<ShuffleDescriptor>completedFuture)
                .orElseGet(() -> registerWithNetty(job, partition, producer)));
    }

    @Override
    public void releasePartitionExternally(ShuffleDescriptor descriptor) {
        if (descriptor instanceof FaroShuffleDescriptor) {
            results.release(((FaroShuffleDescriptor) descriptor).attempt);
        } else {
            netty.releasePartitionExternally(descriptor);
        }
    }

    /** Faro takes no network buffers, but any result may end up with Flink's own service. */
    @Override
    public MemorySize computeShuffleMemorySizeForTask(TaskInputsOutputsDescriptor task) {
        return netty.computeShuffleMemorySizeForTask(task);
    }

    @Override
    public void close() throws Exception {
        try {
            results.close();
            client.close();
        } finally {
            netty.close();
        }
    }

    private CompletableFuture<ShuffleDescriptor> registerWithNetty(
            JobID job, PartitionDescriptor partition, ProducerDescriptor producer) {
        return netty.registerPartitionWithProducer(job, partition, producer).thenApply(descriptor -> descriptor);
    }
}
