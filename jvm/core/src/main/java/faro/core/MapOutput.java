package faro.core;

/** What a finished attempt wrote. */
public final class MapOutput {
    /** The size of each partition for the engine's planning: zero exactly where there is no record. */
    public final long[] weights;

    /** The bytes of each partition in the {@link Destination}'s file. Empty if there is none. */
    public final long[] lengths;

    /** The checksums of those bytes. Empty unless the destination asked for them. */
    public final long[] checksums;

    /** The bytes of one copy. */
    public final long bytes;

    /** A checksum of the records that ignores their order, if the shuffle was registered with one. */
    public final long digest;

    /** The time for which writing held the task up. */
    public final long busyNanos;

    /** The bytes that were spilled to disk on the way. */
    public final long spilledBytes;

    /** The size of the spilled records before encoding. */
    public final long spilledRawBytes;

    MapOutput(long[] weights, long[] lengths, long[] checksums, long[] totals) {
        this.weights = weights;
        this.lengths = lengths;
        this.checksums = checksums;
        this.bytes = totals[0];
        this.digest = totals[1];
        this.busyNanos = totals[2];
        this.spilledBytes = totals[3];
        this.spilledRawBytes = totals[4];
    }
}
