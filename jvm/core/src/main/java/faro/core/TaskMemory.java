package faro.core;

/** A task's account with its engine's memory manager. */
public interface TaskMemory {
    /** Asks for {@code bytes} and returns how many were granted, perhaps none. It may spill the writer that asks. */
    long acquire(long bytes);

    /** Gives back bytes that were granted. */
    void release(long bytes);
}
