package org.apache.spark.shuffle.faro;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleManager;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.util.Utils;
import scala.collection.Iterator;

/**
 * Reading on Spark 3.0, which has one method for all maps and another for a range of them.
 *
 * <p>Later versions make the first one final, so a manager that overrode it would not load on them. Instead, tasks on
 * 3.0 find a proxy in the manager's place, which turns both into the one method that later versions call.
 */
@OnSpark(to = "3.0")
final class Spark30 {
    private static final Field MANAGER = SparkRelease.field(SparkEnv.class, "shuffleManager");
    private static final MethodHandle READER_FOR_RANGE;
    private static final MethodHandle SIZES_BY_RANGE;

    static {
        MethodType range = MethodType.methodType(Iterator.class, int.class, int.class, int.class, int.class, int.class);
        MethodType reader = range.changeReturnType(ShuffleReader.class)
                .changeParameterType(0, ShuffleHandle.class)
                .appendParameterTypes(TaskContext.class, ShuffleReadMetricsReporter.class);
        try {
            READER_FOR_RANGE = MethodHandles.lookup().findVirtual(ShuffleManager.class, "getReaderForRange", reader);
            SIZES_BY_RANGE = MethodHandles.lookup().findVirtual(MapOutputTracker.class, "getMapSizesByRange", range);
        } catch (ReflectiveOperationException e) {
            throw SparkRelease.differs(e);
        }
    }

    private Spark30() {}

    static void redirectReaders(SparkEnv env, ManagerBase manager) throws IllegalAccessException {
        // A driver that runs no tasks keeps the manager itself, for whose type Spark SQL spares a copy of each row.
        if (!env.executorId().equals("driver") || Utils.isLocalMaster(env.conf())) {
            MANAGER.set(
                    env,
                    Proxy.newProxyInstance(
                            ShuffleManager.class.getClassLoader(),
                            new Class<?>[] {ShuffleManager.class},
                            (proxy, method, arguments) -> redirect(manager, method, arguments)));
        }
    }

    /** The arguments are those of {@code getReaderForRange}. */
    static <K, C> ShuffleReader<K, C> sparksReader(ManagerBase manager, Object... arguments) {
        return call(READER_FOR_RANGE.bindTo(manager), arguments);
    }

    /** The arguments are those of {@code getMapSizesByRange}. */
    static <T> Iterator<T> mapSizes(MapOutputTracker tracker, Object... arguments) {
        return call(SIZES_BY_RANGE.bindTo(tracker), arguments);
    }

    private static Object redirect(ManagerBase manager, Method method, Object[] arguments) throws Throwable {
        if (method.getReturnType() != ShuffleReader.class) {
            try {
                return method.invoke(manager, arguments);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        }
        boolean ranged = method.getName().equals("getReaderForRange");
        int rest = ranged ? 3 : 1;
        return manager.getReader(
                (ShuffleHandle) arguments[0],
                ranged ? (Integer) arguments[1] : 0,
                ranged ? (Integer) arguments[2] : Integer.MAX_VALUE,
                (Integer) arguments[rest],
                (Integer) arguments[rest + 1],
                (TaskContext) arguments[rest + 2],
                (ShuffleReadMetricsReporter) arguments[rest + 3]);
    }

    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    private static <T> T call(MethodHandle method, Object[] arguments) {
        try {
            return (T) method.invokeWithArguments(arguments);
        } catch (Throwable e) {
            throw Failures.unchecked(e);
        }
    }
}
