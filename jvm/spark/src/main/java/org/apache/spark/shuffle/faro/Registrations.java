package org.apache.spark.shuffle.faro;

import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntConsumer;

/** The driver's shuffles that went to Faro's workers. It keeps no dependency alive. Safe for any thread. */
final class Registrations {
    private final Map<Integer, Entry> entries = new ConcurrentHashMap<>();
    private final ReferenceQueue<Object> collected = new ReferenceQueue<>();

    void add(int shuffleId, Object dependency) {
        entries.put(shuffleId, new Entry(shuffleId, dependency, collected));
    }

    void remove(int shuffleId) {
        entries.remove(shuffleId);
    }

    boolean contains(int shuffleId) {
        return entries.containsKey(shuffleId);
    }

    /** Names, once each, the shuffles whose dependency has been collected. It removes none. */
    void drainCollected(IntConsumer action) {
        for (Object entry = collected.poll(); entry != null; entry = collected.poll()) {
            action.accept(((Entry) entry).shuffleId);
        }
    }

    private static final class Entry extends WeakReference<Object> {
        final int shuffleId;

        Entry(int shuffleId, Object dependency, ReferenceQueue<Object> queue) {
            super(dependency, queue);
            this.shuffleId = shuffleId;
        }
    }
}
