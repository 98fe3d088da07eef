package faro.core;

import java.util.ArrayDeque;

/** A bounded stock of the heap pages that readers decode into, so that a short task allocates none. */
final class PagePool {
    /** Small enough to stay in the CPU's cache between being decoded and being read. */
    private static final int PAGE = 256 << 10;

    /** Holds any block. A larger page was made for one huge record, and is not worth keeping. */
    private static final int LARGEST_KEPT = Pages.MAX_PIECE + PAGE;

    private final ArrayDeque<byte[]> pages = new ArrayDeque<>();
    private final int capacity;

    PagePool(int capacity) {
        this.capacity = capacity;
    }

    byte[] take(int minLength) {
        if (minLength > LARGEST_KEPT) {
            return new byte[minLength];
        }
        byte[] page = poll();
        return page != null && page.length >= minLength ? page : new byte[(minLength + PAGE - 1) / PAGE * PAGE];
    }

    /** Takes a page that nothing refers to any more. */
    synchronized void give(byte[] page) {
        if (page.length >= PAGE && page.length <= LARGEST_KEPT && pages.size() < capacity) {
            pages.push(page);
        }
    }

    private synchronized byte[] poll() {
        return pages.poll();
    }
}
