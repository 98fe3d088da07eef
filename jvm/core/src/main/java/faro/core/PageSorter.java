package faro.core;

import java.io.File;

/**
 * Sorts keyed records in native memory, and in encrypted files past that. One thread at a time uses it.
 *
 * <p>A record is the lengths of its key and its value as LEB128 varints, then the key and the value. Those with equal
 * keys keep their order.
 */
public final class PageSorter {
    private final long id;
    private final Cancellation cancellation;

    /** A {@link Client} must have been opened first. Its files have no names in {@code directory}. */
    public PageSorter(KeyOrder order, long memory, File directory, Cancellation cancellation) {
        this.id = Native.openSorter(order.name(), memory, directory.getPath());
        this.cancellation = cancellation;
    }

    /** Takes a copy of a page of {@link Pages entries}, each of which is whole records end to end. */
    public void add(byte[] page, int length) {
        do {
            cancellation.check();
        } while (!Native.addToSorter(id, page, length));
    }

    /** Ends the input, and returns the next records in order, end to end: no bytes once there are no more. */
    public byte[] next() {
        byte[] records;
        do {
            cancellation.check();
        } while ((records = Native.readSorted(id)) == null);
        return records;
    }

    /**
     * Stops its work, and frees its memory and files. Any thread may call this, and more than once.
     *
     * @return the first time, how many records it wrote to disk, if it was read to its end
     */
    public long stop() {
        return Native.closeSorter(id);
    }
}
