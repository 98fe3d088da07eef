package org.apache.spark.shuffle.faro;

import faro.core.FaroException;
import faro.core.Shuffle;
import java.lang.reflect.Field;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleHandle;

/**
 * Marks a shuffle as Faro's, and carries to each task what the driver decided about it.
 *
 * <p>A task's class loader may have a copy of this class other than the manager's, as it does under
 * {@code spark.executor.userClassPathFirst}. So the fields have only the JDK's types, and {@link #of} is the one way to
 * recognise a handle.
 */
final class FaroShuffleHandle<K, V, C> extends HandleBase<K, V, C> {
    private static final long serialVersionUID = 3;

    private final byte[] ticket;
    private final int partitions;
    private final String format;
    private final boolean local;

    FaroShuffleHandle(
            int shuffleId, ShuffleDependency<K, V, C> dependency, Shuffle shuffle, RecordFormat format, boolean local) {
        super(shuffleId, dependency);
        this.ticket = shuffle.handle;
        this.partitions = shuffle.partitions;
        this.format = format.name();
        this.local = local;
    }

    /** The handle as this loader's class, or null if it is one of Spark's own. */
    @SuppressWarnings("unchecked")
    static <K, V, C> FaroShuffleHandle<K, V, C> of(ShuffleHandle handle) {
        if (handle instanceof FaroShuffleHandle) {
            return (FaroShuffleHandle<K, V, C>) handle;
        }
        if (!handle.getClass().getName().equals(FaroShuffleHandle.class.getName())) {
            return null;
        }
        return new FaroShuffleHandle<>(
                handle.shuffleId(),
                ((BaseShuffleHandle<K, V, C>) handle).dependency(),
                new Shuffle((byte[]) field(handle, "ticket"), (Integer) field(handle, "partitions")),
                RecordFormat.valueOf((String) field(handle, "format")),
                (Boolean) field(handle, "local"));
    }

    Shuffle shuffle() {
        return EngineSecret.unseal(new Shuffle(ticket, partitions));
    }

    RecordFormat format() {
        return RecordFormat.valueOf(format);
    }

    /** Whether the local store has it, rather than workers. */
    boolean isLocal() {
        return local;
    }

    private static Object field(ShuffleHandle foreign, String name) {
        try {
            Field field = foreign.getClass().getDeclaredField(name);
            field.setAccessible(true);
            return field.get(foreign);
        } catch (ReflectiveOperationException e) {
            throw new FaroException("Two versions of Faro's jar are on this executor's class paths. Keep one.", e);
        }
    }
}
