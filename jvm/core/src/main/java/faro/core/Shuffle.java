package faro.core;

/**
 * All that a task needs to write or read one shuffle. An engine carries the two parts to its tasks. The handle holds a
 * secret, so its bytes stay out of logs.
 */
public final class Shuffle {
    public final byte[] handle;
    public final int partitions;

    public Shuffle(byte[] handle, int partitions) {
        this.handle = handle;
        this.partitions = partitions;
    }
}
