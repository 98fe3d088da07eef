package faro.core;

import java.nio.ByteBuffer;

/**
 * The entry points of the native library, which {@link NativeLibrary} loads.
 *
 * <p>Native objects are named by numbers that are never reused, so a call on a closed one throws. No call but
 * {@link #startMaster}, {@link #stop}, {@link #nextLoss} and {@link #nextLogLine} waits for longer than about 100 ms: one that has not
 * finished says so, and is made again.
 */
final class Native {
    /** From {@link #read}: nothing has arrived yet. */
    static final int READ_AGAIN = 0;

    /** From {@link #read}: the input is proven complete. */
    static final int READ_END = -1;

    /** From {@link #read}: the reader waits for its {@link Feed}. */
    static final int READ_HUNGRY = -2;

    /** From {@link #spill}: not all is stored yet. */
    static final long SPILL_AGAIN = -1;

    private Native() {}

    /** {@code settings} holds each key followed by its value. */
    static native long open(
            String prefix, String[] settings, boolean encrypt, long nativeMemory, int taskSlots, boolean debug);

    static native boolean hasCluster(long client);

    static native boolean fallsBack(long client);

    static native void startMaster(
            long client, String bindHost, String advertiseHost, String appId, String appName, String user);

    /** Starts a registration, which {@link #awaitRegistration} ends. */
    static native long register(
            long client,
            long shuffleId,
            int maps,
            int partitions,
            int layout,
            boolean digest,
            boolean combine,
            boolean movable,
            boolean declared);

    /** Null if it has not finished; otherwise the handle. */
    static native byte[] awaitRegistration(long registration);

    static native boolean isLocal(byte[] handle);

    static native void closeRegistration(long registration);

    static native byte[] seal(byte[] handle, byte[] secret);

    static native byte[] unseal(byte[] sealed, byte[] secret);

    static native void unregister(long client, long shuffleId);

    /** Lost attempts: none if there were none in time, and null once the client is closed. */
    static native long[] nextLoss(long client, int waitMillis);

    static native void withdraw(long client, long shuffleId, long attempt);

    static native void stop(long client);

    /** A level's initial followed by the text, or null if no line came in time. */
    static native String nextLogLine(int waitMillis);

    static native long openSorter(String order, long memory, String directory);

    /** Whether it took the first {@code length} bytes of the page. */
    static native boolean addToSorter(long sorter, byte[] page, int length);

    /** Null if none are ready; otherwise the next records, or no bytes at the end. */
    static native byte[] readSorted(long sorter);

    /** The records that it spilled, if it was read to its end. */
    static native long closeSorter(long sorter);

    static native long openWriter(long client, byte[] handle, int map, long attempt, String file, String checksum);

    /** Hands over the first {@code length} bytes of the page, which Java must not touch again. */
    static native void submit(long writer, int length);

    static native long memoryWanted(long writer);

    static native void grant(long writer, long bytes);

    static native boolean makeRoom(long writer);

    static native ByteBuffer newPage(long writer, int minLength);

    static native long address(ByteBuffer page);

    /** The granted bytes that the writer gives back, or {@link #SPILL_AGAIN}. */
    static native long spill(long writer);

    /** Null if it has not finished; otherwise the totals of {@link MapOutput}, and the arrays are filled. */
    static native long[] finish(long writer, long[] weights, long[] lengths, long[] checksums);

    /** Stops the writer and leaves its page allocated. */
    static native void abortWriter(long writer);

    static native void closeWriter(long writer);

    /** {@code inputs} holds {@code count} pairs: an attempt, then a map index in the high half over a partition. */
    static native long openReader(long client, byte[] handle, long[] inputs, int count, boolean readAhead);

    /** {@code sources} holds {@code count} triples: a map, an attempt, and a range's start in the high half over its end. */
    static native long openDeclaredReader(
            long client, byte[] handle, long[] sources, int count, boolean frugal, boolean tagBySource);

    /** The bytes put in the page, {@link #READ_AGAIN}, {@link #READ_END}, {@link #READ_HUNGRY}, or minus the length that a page needs. */
    static native int read(long reader, byte[] page);

    /** The attempts that a {@link Feed} misses, ascending, followed by its reach's end and bytes. */
    static native long[] missing(long reader);

    static native void readFiles(long reader, long[] attempts, String[] paths);

    static native void supply(
            long reader, long attempt, int start, int end, boolean remote, byte[] buffer, int length, boolean last);

    static native void closeFeed(long reader);

    /** The map and the partition at fault in a reader that has failed, each -1 if unknown, then all lost maps. */
    static native long[] fault(long reader);

    /** Blocks and bytes, those of them that were local, and milliseconds waited. */
    static native long[] closeReader(long reader);
}
