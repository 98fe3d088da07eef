package faro.core;

/** How an engine stops a task that is waiting for Faro. Interrupts do not reach native code, so waits ask. */
@FunctionalInterface
public interface Cancellation {
    /** Only the thread's interrupt cancels. */
    Cancellation NONE = () -> {};

    /** Throws the engine's own exception if the task has been cancelled. */
    void throwIfCancelled();

    /** Throws if the task has been cancelled or this thread interrupted, and leaves the interrupt set. */
    default void check() {
        throwIfCancelled();
        if (Thread.currentThread().isInterrupted()) {
            throw new FaroException("Interrupted while using Faro", new InterruptedException());
        }
    }
}
