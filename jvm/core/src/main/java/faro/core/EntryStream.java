package faro.core;

import java.io.InputStream;
import java.util.function.IntSupplier;
import java.util.function.Supplier;

/** The entries of a run of pages as one stream of bytes, without their headers and padding. */
public final class EntryStream extends InputStream {
    private final IntSupplier nextPage;
    private final Supplier<byte[]> currentPage;

    private byte[] page;
    private int pageEnd;
    private int nextEntry;
    private int position;
    private int entryEnd;
    private boolean bounded;

    /** The two arguments behave as {@link PageReader#next} and {@link PageReader#page}. */
    public EntryStream(IntSupplier nextPage, Supplier<byte[]> currentPage) {
        this.nextPage = nextPage;
        this.currentPage = currentPage;
    }

    /** Skips to the next entry, if there is one, and makes the stream end where that entry does. */
    public boolean nextEntry() {
        bounded = true;
        return advance();
    }

    @Override
    public int read() {
        return hasBytes() ? page[position++] & 0xff : -1;
    }

    @Override
    public int read(byte[] into, int offset, int length) {
        if (length == 0) {
            return 0;
        }
        if (!hasBytes()) {
            return -1;
        }
        int count = Math.min(length, entryEnd - position);
        System.arraycopy(page, position, into, offset, count);
        position += count;
        return count;
    }

    @Override
    public int available() {
        return entryEnd - position;
    }

    /** Whether a read would return a byte. It may wait for the next page. */
    public boolean hasBytes() {
        while (position == entryEnd) {
            if (bounded || !advance()) {
                return false;
            }
        }
        return true;
    }

    private boolean advance() {
        if (nextEntry == pageEnd) {
            pageEnd = nextPage.getAsInt();
            page = currentPage.get();
            nextEntry = 0;
            if (pageEnd == 0) {
                position = entryEnd;
                return false;
            }
        }
        int length = Pages.lengthAt(page, nextEntry);
        position = nextEntry + Pages.HEADER;
        entryEnd = position + length;
        nextEntry += Pages.entrySize(length);
        return true;
    }
}
