package faro.core;

import java.io.Serializable;

/** All that a task needs to write or read one shuffle. It holds a secret, so its bytes stay out of logs. */
public final class Shuffle implements Serializable {
    private static final long serialVersionUID = 1;

    final byte[] handle;
    final int partitions;

    Shuffle(byte[] handle, int partitions) {
        this.handle = handle;
        this.partitions = partitions;
    }
}
