package faro.core;

/**
 * The layout of the pages in which records cross the bridge; {@code faro_format::page} defines it.
 *
 * <p>An entry is a little-endian length and tag of four bytes each, the record, and padding to a multiple of eight.
 * The tag is the partition when writing and the map index when reading.
 */
public final class Pages {
    /** Bytes in front of each record. */
    public static final int HEADER = 8;

    /** The most bytes in a written entry. A longer record is cut into pieces. */
    public static final int MAX_PIECE = 2 << 20;

    /** Set in the length of a written entry whose record goes on in the next. */
    static final int CONTINUES = 1 << 31;

    private Pages() {}

    /** The bytes that a record takes in a page. */
    public static int entrySize(int length) {
        return HEADER + ((length + 7) & ~7);
    }

    /** An entry's header, to be stored little-endian. */
    public static long header(int length, int tag) {
        return (long) tag << 32 | Integer.toUnsignedLong(length);
    }

    /** The length of the record whose entry starts at {@code offset}. */
    public static int lengthAt(byte[] page, int offset) {
        return intAt(page, offset);
    }

    /** The tag of the entry that starts at {@code offset}. */
    public static int tagAt(byte[] page, int offset) {
        return intAt(page, offset + Integer.BYTES);
    }

    private static int intAt(byte[] page, int offset) {
        return (page[offset] & 0xff)
                | (page[offset + 1] & 0xff) << 8
                | (page[offset + 2] & 0xff) << 16
                | (page[offset + 3] & 0xff) << 24;
    }
}
