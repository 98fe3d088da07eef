package faro.core;

/** What a reader fetched, and how long it held its task up. */
public final class ReadStats {
    public final long blocks;
    public final long bytes;
    /** Those of the blocks that came from this host's disks. */
    public final long localBlocks;

    public final long localBytes;
    public final long waitedMillis;

    ReadStats(long[] totals) {
        this.blocks = totals[0];
        this.bytes = totals[1];
        this.localBlocks = totals[2];
        this.localBytes = totals[3];
        this.waitedMillis = totals[4];
    }
}
