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

    /** Whether the local store has it, so that its writers need a {@link Destination} and its readers a {@link Feed}. */
    public boolean isLocal() {
        return Native.isLocal(handle);
    }

    /** The same shuffle, with a handle that is of no use without {@code secret}. */
    public Shuffle seal(byte[] secret) {
        return new Shuffle(Native.seal(handle, secret), partitions);
    }

    /** The shuffle that {@link #seal} was called on. */
    public Shuffle unseal(byte[] secret) {
        return new Shuffle(Native.unseal(handle, secret), partitions);
    }
}
