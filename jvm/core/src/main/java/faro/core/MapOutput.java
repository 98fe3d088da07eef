package faro.core;

/** What a finished attempt wrote. */
public final class MapOutput {
    /** The size of each partition for the engine's planning: zero exactly where there is no record. */
    public final long[] weights;

    /** The bytes of one copy. */
    public final long bytes;

    /** A checksum of the records that ignores their order, if the shuffle was registered with one. */
    public final long digest;

    /** The time for which writing held the task up. */
    public final long busyNanos;

    MapOutput(long[] weights, long[] totals) {
        this.weights = weights;
        this.bytes = totals[0];
        this.digest = totals[1];
        this.busyNanos = totals[2];
    }
}
