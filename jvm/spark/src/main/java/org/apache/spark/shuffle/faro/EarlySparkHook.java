package org.apache.spark.shuffle.faro;

import java.lang.reflect.Field;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.BlockReplicationPolicy;
import org.apache.spark.storage.RandomBlockReplicationPolicy;
import org.apache.spark.util.Utils;
import scala.collection.Seq;
import scala.collection.immutable.List;
import scala.collection.mutable.HashSet;

/**
 * Adapts a process of Spark 2.4 or 3.0 once its environment exists, and before it registers with an external shuffle
 * service or runs a task.
 *
 * <p>The one class of the user's choice that Spark makes at that moment is the policy for replicating cached blocks.
 * So this poses as one, and leaves that job to the policy that was configured.
 */
@OnSpark(to = "3.0")
public final class EarlySparkHook implements BlockReplicationPolicy {
    private static final String POLICY = "spark.storage.replication.policy";
    private static final String WRAPPED_POLICY = "spark.storage.replication.policyWrappedByFaro";
    private static final String DEFAULT_POLICY = RandomBlockReplicationPolicy.class.getName();
    private static final Field BLOCK_MANAGERS_SHUFFLE = SparkRelease.field(BlockManager.class, "shuffleManager");

    private final BlockReplicationPolicy wrapped;

    public EarlySparkHook() throws ReflectiveOperationException {
        SparkEnv env = SparkEnv.get();
        Class<?> policy = Class.forName(
                env.conf().get(WRAPPED_POLICY, DEFAULT_POLICY), true, Utils.getContextOrSparkClassLoader());
        wrapped = (BlockReplicationPolicy) policy.getConstructor().newInstance();
        // Settings copied from an earlier session may name this class beside another manager.
        if (env.shuffleManager() instanceof ManagerBase) {
            // The service admits an executor only if the block manager's shuffle manager has the name of Spark's own.
            // All else that the block manager wants from it is the path of a map's files.
            BLOCK_MANAGERS_SHUFFLE.set(env.blockManager(), new SortShuffleManager(env.conf()));
            ((ManagerBase) env.shuffleManager()).adapt(env);
        }
    }

    static void install(SparkConf conf) {
        String configured = conf.get(POLICY, DEFAULT_POLICY).trim();
        if (!configured.equals(EarlySparkHook.class.getName())) {
            conf.set(WRAPPED_POLICY, configured).set(POLICY, EarlySparkHook.class.getName());
        }
    }

    @Override
    public List<BlockManagerId> prioritize(
            BlockManagerId self, Seq<BlockManagerId> peers, HashSet<BlockManagerId> done, BlockId block, int replicas) {
        return wrapped.prioritize(self, peers, done, block, replicas);
    }
}
