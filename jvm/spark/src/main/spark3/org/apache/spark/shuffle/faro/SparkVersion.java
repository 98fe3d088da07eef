package org.apache.spark.shuffle.faro;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.math.Ordering;

/**
 * The calls that differ between versions, for Spark 3.0 and later. The jar for 2.4 has a class of the same name and
 * methods. Each signature is looked up once per process.
 */
final class SparkVersion {
    private SparkVersion() {}

    static void installStoragePlugin(SparkConf conf) {
        FaroShuffleDataIO.install(conf);
    }

    /** Whether Spark will compare the attempts of a map by a checksum of their rows. */
    static boolean wantsRowChecksums(ShuffleDependency<?, ?, ?> dependency) {
        try {
            return ((Object[]) Calls.ROW_CHECKSUMS.invoke(dependency)).length > 0;
        } catch (Throwable e) {
            throw Failures.unchecked(e);
        }
    }

    static MapStatus mapStatus(BlockManagerId location, long[] sizes, long mapId, long checksum) {
        try {
            return (MapStatus) Calls.MAP_STATUS.invokeExact(location, sizes, mapId, checksum);
        } catch (Throwable e) {
            throw Failures.unchecked(e);
        }
    }

    /** The attempt that wrote a block to the workers. */
    static long attempt(Block block) {
        return block.mapId;
    }

    static FetchFailedException fetchFailed(
            BlockManagerId location, int shuffleId, long mapId, int map, int partition, Throwable cause) {
        return new FetchFailedException(location, shuffleId, mapId, map, partition, cause.getMessage(), cause);
    }

    @SuppressWarnings("unchecked")
    static <K, C> ExternalSorter<K, C, C> sorter(
            TaskContext context, Option<Ordering<K>> order, Serializer serializer) {
        Option<Partitioner> none = Option.empty();
        try {
            return (ExternalSorter<K, C, C>) Calls.SORTER.invokeExact(context, none, none, order, serializer);
        } catch (Throwable e) {
            throw Failures.unchecked(e);
        }
    }

    private static final class Calls {
        static final MethodHandle ROW_CHECKSUMS;
        static final MethodHandle MAP_STATUS;
        static final MethodHandle SORTER;

        static {
            MethodHandles.Lookup lookup = MethodHandles.lookup();
            MethodType status = MethodType.methodType(MapStatus.class, BlockManagerId.class, long[].class, long.class);
            MethodType sorter = MethodType.methodType(
                    void.class, TaskContext.class, Option.class, Option.class, Option.class, Serializer.class);
            Object noChecksums = emptyRowChecksums();
            try {
                if (noChecksums == null) {
                    ROW_CHECKSUMS = MethodHandles.dropArguments(
                            MethodHandles.constant(Object[].class, new Object[0]), 0, ShuffleDependency.class);
                    MAP_STATUS = MethodHandles.dropArguments(
                            lookup.bind(MapStatus$.MODULE$, "apply", status), 3, long.class);
                    SORTER = lookup.findConstructor(ExternalSorter.class, sorter);
                } else {
                    Class<?> checksums = noChecksums.getClass();
                    ROW_CHECKSUMS = lookup.findVirtual(
                            ShuffleDependency.class, "rowBasedChecksums", MethodType.methodType(checksums));
                    MAP_STATUS = lookup.bind(MapStatus$.MODULE$, "apply", status.appendParameterTypes(long.class));
                    SORTER = MethodHandles.insertArguments(
                            lookup.findConstructor(ExternalSorter.class, sorter.appendParameterTypes(checksums)),
                            5,
                            new Object[] {noChecksums});
                }
            } catch (ReflectiveOperationException e) {
                throw SparkRelease.differs(e);
            }
        }

        /** Null before Spark 4.1, which added row checksums and changed these signatures for them. */
        private static Object emptyRowChecksums() {
            try {
                return Array.newInstance(Class.forName("org.apache.spark.shuffle.checksum.RowBasedChecksum"), 0);
            } catch (ClassNotFoundException e) {
                return null;
            }
        }
    }
}
