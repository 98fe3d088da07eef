package faro.core;

import java.io.OutputStream;
import java.util.Arrays;

/** Collects what a serializer writes for one entry. Unlike the JDK's own, it takes no lock and makes no copy. */
public final class RecordBuffer extends OutputStream {
    /** Leaves room for an entry's header and padding in the largest array that a reader can allocate. */
    private static final int MAX_RECORD = Integer.MAX_VALUE - 64;

    private byte[] bytes = new byte[256];
    private int size;

    @Override
    public void write(int b) {
        reserve(1);
        bytes[size++] = (byte) b;
    }

    @Override
    public void write(byte[] from, int offset, int length) {
        reserve(length);
        System.arraycopy(from, offset, bytes, size, length);
        size += length;
    }

    public int size() {
        return size;
    }

    /** Writes what was collected as one record, and starts afresh. */
    public void moveTo(PageWriter writer, int partition) {
        writer.write(partition, bytes, 0, size);
        size = 0;
    }

    private void reserve(int more) {
        if (more > bytes.length - size) {
            long needed = (long) size + more;
            if (needed > MAX_RECORD) {
                throw new FaroException("A serialized record is larger than Faro's limit of " + MAX_RECORD + " bytes");
            }
            bytes = Arrays.copyOf(bytes, (int) Math.min(MAX_RECORD, Math.max(needed, 2L * bytes.length)));
        }
    }
}
