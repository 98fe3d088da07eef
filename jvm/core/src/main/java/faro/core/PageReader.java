package faro.core;

import java.lang.ref.WeakReference;

/**
 * Reads a task's input as heap {@link Pages} of whole records.
 *
 * <p>One thread at a time reads, and any thread may close. Two pages take turns, so that an engine can look ahead
 * without spoiling the record that it last handed out. A page goes back to the pool only when no thread can be using
 * it; in any doubt it is left to the garbage collector.
 */
public final class PageReader implements AutoCloseable {
    /** From {@link #poll}: nothing has arrived yet. */
    public static final int PENDING = -1;

    private static final byte[] NO_PAGE = {};

    private final long id;
    private final PagePool pool;
    private final Cancellation cancellation;

    private byte[] page = NO_PAGE;
    private byte[] spare = NO_PAGE;
    private Feed feed;
    private boolean ended;

    // Guarded by this.
    private ReadStats stats;
    private Thread lastReader;
    // Weak, because a task that runs thousands of readers one after another must not keep a page for each.
    private WeakReference<byte[]> lastPage;

    PageReader(long id, PagePool pool, Cancellation cancellation) {
        this.id = id;
        this.pool = pool;
        this.cancellation = cancellation;
    }

    /** The way in to a reader of the local store. Call this once, before {@link #next}. */
    public Feed feed() {
        feed = new Feed(id, pool, cancellation);
        return feed;
    }

    /**
     * Moves to the next page. The one before it stays intact until the call after this, and the last until
     * {@link #close}.
     *
     * @return the bytes of entries in {@link #page}, or 0 once the input is proven complete
     * @throws DataLostException if the engine has to recompute the input
     */
    public int next() {
        int length;
        do {
            length = poll();
        } while (length == PENDING);
        return length;
    }

    /** As {@link #next}, but returns {@link #PENDING} after about 100 ms without a record. */
    public int poll() {
        while (!ended) {
            cancellation.check();
            int result = read();
            if (result > 0) {
                byte[] filled = spare;
                spare = page;
                page = filled;
                return result;
            } else if (result == Native.READ_END) {
                end();
            } else if (result == Native.READ_HUNGRY) {
                feed.supply();
            } else if (result == Native.READ_AGAIN) {
                return PENDING;
            } else {
                spare = pool.take(-result);
            }
        }
        return 0;
    }

    /** The page that {@link #next} last filled. */
    public byte[] page() {
        return page;
    }

    /** Stops fetching if it has not ended, and says what was fetched. Records already read stay intact. */
    public synchronized ReadStats stop() {
        if (stats == null) {
            stats = new ReadStats(Native.closeReader(id));
        }
        return stats;
    }

    /** Stops, and gives up the records already read. May be repeated. */
    @Override
    public synchronized void close() {
        stop();
        if (lastReader == Thread.currentThread()) {
            lastReader = null;
            byte[] last = lastPage.get();
            if (last != null) {
                pool.give(last);
            }
        }
    }

    private int read() {
        try {
            return Native.read(id, spare);
        } catch (DataLostException e) {
            e.blame(Native.fault(id));
            if (feed != null) {
                feed.explain(e);
            }
            throw e;
        }
    }

    private synchronized void end() {
        ended = true;
        feed = null;
        stop();
        pool.give(spare);
        lastReader = Thread.currentThread();
        lastPage = new WeakReference<>(page);
        spare = NO_PAGE;
        page = NO_PAGE;
    }
}
