package faro.core;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Writes one attempt's records into native {@link Pages}, and hands each over when it is full.
 *
 * <p>The thread that opened it writes, finishes and, in the end, closes it. Any thread may {@link #spill} or
 * {@link #close}: neither touches the page being filled, so a record takes no lock. No lock is held while memory is
 * acquired, because the engine may spill this writer from there.
 */
public final class PageWriter implements AutoCloseable {
    private final long id;
    private final int partitions;
    private final Destination destination;
    private final TaskMemory memory;
    private final Cancellation cancellation;
    private final Thread owner = Thread.currentThread();
    private final AtomicLong granted = new AtomicLong();

    private ByteBuffer page;
    // Addresses in the page, all zero while there is none.
    private long start;
    private long position;
    private long limit;

    PageWriter(long id, int partitions, Destination destination, TaskMemory memory, Cancellation cancellation) {
        this.id = id;
        this.partitions = partitions;
        this.destination = destination;
        this.memory = memory;
        this.cancellation = cancellation;
    }

    /** Writes a record of any length. */
    public void write(int partition, byte[] bytes, int offset, int length) {
        for (; length > Pages.MAX_PIECE; offset += Pages.MAX_PIECE, length -= Pages.MAX_PIECE) {
            writeEntry(Pages.header(Pages.MAX_PIECE | Pages.CONTINUES, partition), bytes, offset, Pages.MAX_PIECE);
        }
        writeEntry(Pages.header(length, partition), bytes, offset, length);
    }

    /**
     * The address of {@code entrySize} bytes, all of which the caller must fill with one entry before its next call.
     * This is for records that are not in an array, and no longer than {@link Pages#MAX_PIECE}.
     */
    public long claim(int entrySize) {
        if (limit - position < entrySize) {
            turnPage(entrySize);
        }
        long address = position;
        position = address + entrySize;
        return address;
    }

    /** Pushes or spills every full page, waits for that, and returns how much memory that released. */
    public long spill() {
        long freed;
        while ((freed = Native.spill(id)) == Native.SPILL_AGAIN) {
            cancellation.check();
        }
        return release(freed);
    }

    /** Returns once every record is acknowledged, or in the {@link Destination}. */
    public MapOutput finish() {
        submit();
        long[] weights = new long[partitions];
        long[] lengths = new long[destination.path == null ? 0 : partitions];
        long[] checksums = new long[destination.checksum == null ? 0 : partitions];
        long[] totals;
        while ((totals = Native.finish(id, weights, lengths, checksums)) == null) {
            cancellation.check();
        }
        return new MapOutput(weights, lengths, checksums, totals);
    }

    /** Abandons what is unfinished, without waiting for any worker. May be repeated. */
    @Override
    public void close() {
        if (Thread.currentThread() == owner) {
            forgetPage();
            Native.closeWriter(id);
        } else {
            // The owner may be in the middle of a record. Its next page fails, and it closes then.
            Native.abortWriter(id);
        }
        release(Long.MAX_VALUE);
    }

    private void writeEntry(long header, byte[] bytes, int offset, int length) {
        int size = Pages.entrySize(length);
        long address = claim(size);
        int at = (int) (address - start);
        // Native code must not be handed uninitialized padding.
        page.putLong(at + size - Long.BYTES, 0);
        page.putLong(at, header);
        ((Buffer) page).position(at + Pages.HEADER);
        page.put(bytes, offset, length);
    }

    private void turnPage(int minLength) {
        submit();
        long wanted = Native.memoryWanted(id);
        if (wanted > 0) {
            long bytes = memory.acquire(wanted);
            granted.addAndGet(bytes);
            Native.grant(id, bytes);
        }
        do {
            cancellation.check();
        } while (!Native.makeRoom(id));
        page = Native.newPage(id, minLength).order(ByteOrder.LITTLE_ENDIAN);
        start = Native.address(page);
        position = start;
        limit = start + page.capacity();
    }

    private void submit() {
        if (page != null) {
            int length = (int) (position - start);
            forgetPage();
            Native.submit(id, length);
        }
    }

    private void forgetPage() {
        page = null;
        start = 0;
        position = 0;
        limit = 0;
    }

    /** Gives back at most what is held, since a spill and a close may both try. */
    private long release(long bytes) {
        long released = Math.min(bytes, granted.getAndUpdate(held -> held - Math.min(held, bytes)));
        if (released > 0) {
            memory.release(released);
        }
        return released;
    }
}
