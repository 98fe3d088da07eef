package faro.core;

import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.function.Supplier;

/**
 * Brings a reader of the local store its input: the paths of the map output on this host, and the bytes of the rest,
 * which the engine fetches. For the reading thread alone.
 */
public final class Feed {
    /** Small streams are supplied together until they make this much, so that pages are worth the call. */
    private static final int ENOUGH = 64 << 10;

    /** The partition before which to stop reading ahead. Fetch no more than is needed if the reader ends there. */
    public final int reachEnd;

    /** The most bytes to fetch of one attempt when reading ahead. */
    public final long reachBytes;

    private final long reader;
    private final PagePool pool;
    private final Cancellation cancellation;
    private final long[] missing;

    private Supplier<Stream> streams = () -> null;
    private Stream stream;
    private IOException unreadable;

    /** The bytes that one attempt's data file has for some consecutive partitions. */
    public static final class Stream {
        final long attempt;
        final int start;
        final int end;
        final boolean remote;
        final InputStream bytes;

        public Stream(long attempt, int start, int end, boolean remote, InputStream bytes) {
            this.attempt = attempt;
            this.start = start;
            this.end = end;
            this.remote = remote;
            this.bytes = bytes;
        }
    }

    Feed(long reader, PagePool pool, Cancellation cancellation) {
        this.reader = reader;
        this.pool = pool;
        this.cancellation = cancellation;
        long[] words = Native.missing(reader);
        this.missing = Arrays.copyOf(words, words.length - 2);
        this.reachEnd = (int) words[words.length - 2];
        this.reachBytes = words[words.length - 1];
    }

    /** Whether the reader needs this attempt's bytes, which no earlier reader has read ahead for it. */
    public boolean misses(long attempt) {
        return Arrays.binarySearch(missing, attempt) >= 0;
    }

    /** Has these attempts read from disk. {@code paths} holds the data file of each, followed by its index file. */
    public void readFiles(long[] attempts, String[] paths) {
        Native.readFiles(reader, attempts, paths);
    }

    /** Takes the other attempts from {@code streams}, which waits for each and gives null after the last. */
    public void readStreams(Supplier<Stream> streams) {
        this.streams = streams;
    }

    void supply() {
        byte[] buffer = pool.take(ENOUGH);
        for (int supplied = 0; supplied < ENOUGH; ) {
            if (stream == null && (stream = streams.get()) == null) {
                Native.closeFeed(reader);
                break;
            }
            int length = fill(buffer);
            boolean last = length < buffer.length;
            Native.supply(reader, stream.attempt, stream.start, stream.end, stream.remote, buffer, length, last);
            supplied += length;
            if (last) {
                stream = null;
            }
        }
        pool.give(buffer);
    }

    /** Adds why a stream ended early, if one did. */
    void explain(DataLostException loss) {
        if (unreadable != null) {
            loss.addSuppressed(unreadable);
        }
    }

    /** A stream that fails has ended, and the reader finds what it lacks. */
    private int fill(byte[] buffer) {
        int length = 0;
        try {
            for (int count; length < buffer.length; length += count) {
                if ((count = stream.bytes.read(buffer, length, buffer.length - length)) < 0) {
                    stream.bytes.close();
                    break;
                }
            }
        } catch (IOException e) {
            cancellation.check();
            unreadable = e;
        }
        return length;
    }
}
