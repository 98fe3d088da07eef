package org.apache.spark.shuffle.faro;

import faro.core.Feed;
import java.io.InputStream;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.LongPredicate;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.internal.config.package$;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockBatchId;
import org.apache.spark.storage.ShuffleBlockFetcherIterator;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.util.SystemClock;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;

/**
 * Spark's fetcher of other executors' blocks, on 3.0 and later, set to hand over their bytes as they are. The jar for
 * 2.4 has a class of the same name and methods.
 */
final class SparkFetcher {
    /** Whether the fetcher itself adds the blocks that it brings to the task's metrics. */
    static final boolean COUNTS_BLOCKS = false;

    /** Faro counts these as it delivers them, which for what it reads ahead is in a later task. */
    private static final List<String> COUNTED_BY_FARO =
            Arrays.asList("incRemoteBlocksFetched", "incRemoteBytesRead", "incLocalBlocksFetched", "incLocalBytesRead");

    private static final boolean SINCE_3_2 = SparkRelease.isAtLeast(3, 2);
    private static final boolean SINCE_3_4 = SparkRelease.isAtLeast(3, 4);
    private static final Constructor<?> FETCHER = findConstructor(SINCE_3_4 ? 18 : SINCE_3_2 ? 17 : 13);

    private SparkFetcher() {}

    /** With {@code batches}, the neighbouring blocks of a map come as one. */
    static Iterator<Tuple2<BlockId, InputStream>> start(
            int shuffleId,
            Map<BlockManagerId, List<Block>> blocks,
            boolean batches,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        SparkEnv env = SparkEnv.get();
        SparkConf conf = env.conf();
        package$ keys = package$.MODULE$;
        List<Object> arguments = new ArrayList<>();
        Collections.addAll(arguments, context, env.blockManager().blockStoreClient(), env.blockManager());
        if (SINCE_3_2) {
            arguments.add(env.mapOutputTracker());
        }
        Collections.addAll(
                arguments,
                ScalaValues.list(
                                new ArrayList<>(blocks.entrySet()),
                                at -> new Tuple2<>(
                                        at.getKey(),
                                        ScalaValues.list(at.getValue(), block -> describe(shuffleId, block))))
                        .iterator(),
                ScalaValues.second(),
                (Long) conf.get(keys.REDUCER_MAX_SIZE_IN_FLIGHT()) << 20,
                conf.get(keys.REDUCER_MAX_REQS_IN_FLIGHT()),
                conf.get(keys.REDUCER_MAX_BLOCKS_IN_FLIGHT_PER_ADDRESS()),
                conf.get(keys.MAX_REMOTE_BLOCK_SIZE_FETCH_TO_MEM()));
        // Faro's blocks are checked by their own checksums, so the fetcher is to detect no corruption and sum nothing.
        if (SINCE_3_2) {
            Collections.addAll(arguments, attemptsWithoutMemory(conf), false, false, false, "");
        } else {
            Collections.addAll(arguments, false, false);
        }
        Collections.addAll(arguments, withoutBlocks(metrics), batches);
        if (SINCE_3_4) {
            arguments.add(new SystemClock());
        }
        try {
            return ((ShuffleBlockFetcherIterator) FETCHER.newInstance(arguments.toArray())).toCompletionIterator();
        } catch (InvocationTargetException e) {
            throw Failures.unchecked(e.getCause());
        } catch (ReflectiveOperationException e) {
            throw SparkRelease.differs(e);
        }
    }

    static Feed.Stream stream(Tuple2<BlockId, InputStream> fetched, LongPredicate remote) {
        if (fetched._1() instanceof ShuffleBlockBatchId) {
            ShuffleBlockBatchId id = (ShuffleBlockBatchId) fetched._1();
            return new Feed.Stream(
                    id.mapId(), id.startReduceId(), id.endReduceId(), remote.test(id.mapId()), fetched._2());
        }
        ShuffleBlockId id = (ShuffleBlockId) fetched._1();
        return new Feed.Stream(id.mapId(), id.reduceId(), id.reduceId() + 1, remote.test(id.mapId()), fetched._2());
    }

    private static Tuple3<BlockId, Object, Object> describe(int shuffleId, Block block) {
        return new Tuple3<>(new ShuffleBlockId(shuffleId, block.mapId, block.partition), block.size, block.map);
    }

    private static Object withoutBlocks(ShuffleReadMetricsReporter metrics) {
        return Proxy.newProxyInstance(
                ShuffleReadMetricsReporter.class.getClassLoader(),
                new Class<?>[] {ShuffleReadMetricsReporter.class},
                (proxy, method, values) ->
                        COUNTED_BY_FARO.contains(method.getName()) ? null : method.invoke(metrics, values));
    }

    @OnSpark(from = "3.2")
    private static Object attemptsWithoutMemory(SparkConf conf) {
        return conf.get(package$.MODULE$.SHUFFLE_MAX_ATTEMPTS_ON_NETTY_OOM());
    }

    private static Constructor<?> findConstructor(int parameters) {
        return Arrays.stream(ShuffleBlockFetcherIterator.class.getConstructors())
                .filter(constructor -> constructor.getParameterCount() == parameters)
                .findAny()
                .orElseThrow(() -> SparkRelease.differs(
                        new NoSuchMethodException("ShuffleBlockFetcherIterator with " + parameters + " parameters")));
    }
}
