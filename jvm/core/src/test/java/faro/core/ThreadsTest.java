package faro.core;

import static java.util.Collections.emptyMap;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** Alone in its class, since it needs a JVM that has not loaded the library. */
class ThreadsTest {
    @Test
    void theLibraryOutlivesTheThreadThatFirstUsedIt() throws InterruptedException {
        AtomicInteger served = new AtomicInteger();
        for (int round = 0; round < 20; round++) {
            Thread thread = new Thread(() -> {
                new Client("faro.", emptyMap(), false, 64 << 20, 1).close();
                served.incrementAndGet();
            });
            thread.start();
            thread.join();
        }
        assertEquals(20, served.get());
    }
}
