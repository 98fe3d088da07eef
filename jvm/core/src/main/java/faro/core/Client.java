package faro.core;

import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/** Faro in one process of one application, be it the driver or an executor. Safe for any thread. */
public final class Client implements AutoCloseable {
    /** Two pages for each side of a join. */
    private static final int POOLED_PAGES_PER_TASK = 4;

    private static final int LOSS_WAIT_MILLIS = 1000;

    private final long id;
    private final PagePool pool;
    private final LogPump logs = new LogPump();

    /**
     * Checks the settings and does no I/O.
     *
     * @param prefix what every key of {@code settings} starts with
     * @param encrypt whether the engine's own settings ask for shuffle data to be encrypted
     * @param nativeMemory the bytes that the whole process may use outside the heap; Faro takes a share
     * @param taskSlots how many tasks the process runs at once
     */
    public Client(String prefix, Map<String, String> settings, boolean encrypt, long nativeMemory, int taskSlots) {
        NativeLibrary.load();
        String[] pairs = settings.entrySet().stream()
                .flatMap(setting -> Stream.of(setting.getKey(), setting.getValue()))
                .toArray(String[]::new);
        id = Native.open(prefix, pairs, encrypt, nativeMemory, taskSlots, LogPump.wantsDebug());
        pool = new PagePool(POOLED_PAGES_PER_TASK * taskSlots);
        logs.start();
    }

    /** Whether the settings name any workers. */
    public boolean hasCluster() {
        return Native.hasCluster(id);
    }

    /** Whether a shuffle goes to the local store when no worker is usable. */
    public boolean fallsBack() {
        return Native.fallsBack(id);
    }

    /** Starts the application's master in this process, unless it runs already. */
    public void startMaster(String bindHost, String advertiseHost, String appId, String appName, String user) {
        Native.startMaster(id, bindHost, advertiseHost, appId, appName, user);
    }

    /** Registers a shuffle, in the driver. The log says which store and which writer it gets. */
    public Shuffle register(ShuffleSpec spec) {
        long registration = Native.register(
                id,
                spec.id,
                spec.maps,
                spec.partitions,
                spec.layout.code,
                spec.digest,
                spec.combine,
                spec.movable,
                spec.declared);
        try {
            byte[] handle;
            while ((handle = Native.awaitRegistration(registration)) == null) {
                Cancellation.NONE.check();
            }
            return new Shuffle(handle, spec.partitions);
        } finally {
            Native.closeRegistration(registration);
        }
    }

    /** Releases a shuffle if the master is here, and forgets it in any case. An unknown id is ignored. */
    public void unregister(long shuffleId) {
        Native.unregister(id, shuffleId);
    }

    /**
     * After {@link #startMaster}, has a daemon thread give {@code listener} all the attempts, of any declared shuffle,
     * that a failure took. The reader that found out fails only once its own are {@linkplain #withdraw withdrawn}, or after
     * ten seconds, so that the engine recomputes them in one go.
     */
    public void onLoss(Consumer<long[]> listener) {
        Thread thread = new Thread(() -> forwardLosses(listener), "faro-losses");
        thread.setDaemon(true);
        thread.start();
    }

    private void forwardLosses(Consumer<long[]> listener) {
        long[] attempts;
        while ((attempts = Native.nextLoss(id, LOSS_WAIT_MILLIS)) != null) {
            try {
                if (attempts.length > 0) {
                    listener.accept(attempts);
                }
            } catch (RuntimeException e) {
                LoggerFactory.getLogger("faro").warn("Could not tell the engine of {} lost maps", attempts.length, e);
            }
        }
    }

    /** Forgets an attempt of a declared shuffle, where the master is. Its data goes with the shuffle. */
    public void withdraw(long shuffleId, long attempt) {
        Native.withdraw(id, shuffleId, attempt);
    }

    /** A writer for the calling thread. {@code attempt} must never be used again in the application. */
    public PageWriter writer(
            Shuffle shuffle,
            int map,
            long attempt,
            Destination destination,
            TaskMemory memory,
            Cancellation cancellation) {
        long writer = Native.openWriter(id, shuffle.handle, map, attempt, destination.path, destination.checksum);
        return new PageWriter(writer, shuffle.partitions, destination, memory, cancellation);
    }

    /** A reader, which starts fetching from workers at once. One of the local store needs its {@link PageReader#feed}. */
    public PageReader reader(Shuffle shuffle, Inputs inputs, Cancellation cancellation) {
        return new PageReader(
                Native.openReader(id, shuffle.handle, inputs.words, inputs.count, inputs.readAhead),
                pool,
                cancellation);
    }

    /** A reader of a declared shuffle on workers, which starts fetching at once. */
    public PageReader reader(Shuffle shuffle, Sources sources, Cancellation cancellation) {
        return new PageReader(
                Native.openDeclaredReader(
                        id, shuffle.handle, sources.words, sources.count, sources.frugal, sources.tagBySource),
                pool,
                cancellation);
    }

    /** Stops within seconds, releasing the application's shuffles if the master is here. May be repeated. */
    @Override
    public void close() {
        logs.stop();
        try {
            Native.stop(id);
        } finally {
            LogPump.flush();
        }
    }
}
