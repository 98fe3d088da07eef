package faro.flink;

/** The native memory that the writers and readers of one TaskManager share. Nobody waits for it. */
final class NativeBudget {
    private long free;

    NativeBudget(long bytes) {
        free = bytes;
    }

    /** Takes all of {@code bytes}, or none. */
    synchronized boolean take(long bytes) {
        if (bytes > free) {
            return false;
        }
        free -= bytes;
        return true;
    }

    synchronized void give(long bytes) {
        free += bytes;
    }
}
