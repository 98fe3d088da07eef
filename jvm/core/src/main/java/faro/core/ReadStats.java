package faro.core;

/** What a reader fetched, and how long it held its task up. */
public final class ReadStats {
    public final long blocks;
    public final long bytes;
    public final long waitedMillis;

    ReadStats(long[] totals) {
        this.blocks = totals[0];
        this.bytes = totals[1];
        this.waitedMillis = totals[2];
    }
}
