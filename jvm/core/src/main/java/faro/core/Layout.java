package faro.core;

/** What the engine knows about its records, which decides how they are encoded and read back. */
public final class Layout {
    /** Opaque records, each read back as one entry. */
    public static final Layout RECORDS = new Layout(-1);

    /** Opaque records that delimit themselves, read back joined into entries. */
    public static final Layout STREAM = new Layout(-2);

    /**
     * Frames, which open with the big-endian length of the rest, and may be read back joined into entries. A record
     * that is no frame is an entry of its own.
     */
    public static final Layout FRAMED = new Layout(-3);

    final int code;

    private Layout(int code) {
        this.code = code;
    }

    /** Rows of a null bitmap, {@code fields} slots of eight bytes and a variable tail, each read as one entry. */
    public static Layout rows(int fields) {
        return new Layout(fields);
    }
}
