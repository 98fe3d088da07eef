package org.apache.spark.shuffle.faro;

import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntConsumer;

/** The driver's shuffles that went to either of Faro's stores. It keeps no dependency alive. Safe for any thread. */
final class Registrations {
    private final Map<Integer, Entry> entries = new ConcurrentHashMap<>();
    private final ReferenceQueue<Object> collected = new ReferenceQueue<>();

    void add(int shuffleId, boolean local, Object dependency) {
        entries.put(shuffleId, new Entry(shuffleId, local, dependency, collected));
    }

    void remove(int shuffleId) {
        entries.remove(shuffleId);
    }

    boolean contains(int shuffleId) {
        return entries.containsKey(shuffleId);
    }

    boolean isOnWorkers(int shuffleId) {
        Entry entry = entries.get(shuffleId);
        return entry != null && !entry.local;
    }

    boolean anyLocal() {
        return entries.values().stream().anyMatch(entry -> entry.local);
    }

    /** Names, once each, the shuffles whose dependency has been collected. It removes none. */
    void drainCollected(IntConsumer action) {
        for (Object entry = collected.poll(); entry != null; entry = collected.poll()) {
            action.accept(((Entry) entry).shuffleId);
        }
    }

    private static final class Entry extends WeakReference<Object> {
        final int shuffleId;
        final boolean local;

        Entry(int shuffleId, boolean local, Object dependency, ReferenceQueue<Object> queue) {
            super(dependency, queue);
            this.shuffleId = shuffleId;
            this.local = local;
        }
    }
}
