package faro.mapreduce;

/** Steps through records in the form that {@link faro.core.PageSorter} gives, which is also theirs on workers. */
final class RecordCursor {
    static final int MAX_VARINT = 5;

    byte[] bytes = {};

    /** Where the key starts. The value follows it. */
    int key;

    int keyLength;
    int valueLength;

    private int position;
    private int end;

    static int varintSize(int value) {
        return (31 - Integer.numberOfLeadingZeros(value | 1)) / 7 + 1;
    }

    /** Returns where the varint ends. */
    static int putVarint(byte[] bytes, int at, int value) {
        for (; value >= 0x80; value >>>= 7) {
            bytes[at++] = (byte) (value | 0x80);
        }
        bytes[at] = (byte) value;
        return at + 1;
    }

    void reset(byte[] bytes, int start, int end) {
        this.bytes = bytes;
        this.position = start;
        this.end = end;
    }

    boolean next() {
        if (position == end) {
            return false;
        }
        keyLength = varint();
        valueLength = varint();
        key = position;
        position += keyLength + valueLength;
        return true;
    }

    /** Steps over a value that has its length but no key, and returns where it ends. */
    int nextValue() {
        valueLength = varint();
        position += valueLength;
        return position;
    }

    private int varint() {
        int value = 0;
        for (int shift = 0; ; shift += 7) {
            byte part = bytes[position++];
            value |= (part & 0x7f) << shift;
            if (part >= 0) {
                return value;
            }
        }
    }
}
