package faro.mapreduce;

import faro.core.FaroException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.IndexedSortable;
import org.apache.hadoop.util.Progressable;
import org.apache.hadoop.util.QuickSort;

/**
 * Records on the heap, to be sorted by the job's own comparator, whatever that is.
 *
 * <p>Records of one partition whose keys have the same bytes form a group, so a key is stored and sorted once however
 * many values it has. Keys that only the comparator finds equal meet in the sort. All is in a few arrays without
 * references, which cost the garbage collector nothing.
 */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here wraps a whole array.
final class KeyTable {
    // A group is named by its offset in `keys`, where it has these fields.
    private static final int PARTITION = 0;
    private static final int KEY_LENGTH = 4;
    /** The bytes that its values take, and after the sort where they end. */
    private static final int VALUES = 8;

    private static final int KEY = 12;

    /** Leaves room in an array for one more record of the same size. */
    private static final long LARGEST_BUDGET = 1 << 30;

    private static final int LARGEST_ARRAY = Integer.MAX_VALUE - 64;
    private static final int FEWEST_SLOTS = 1024;

    private final RawComparator<?> comparator;
    private final long budget;
    private final Progressable reporter;

    private ByteBuffer keys;

    /** For each record its group, the length of its value as a varint, and the value. */
    private ByteBuffer log;

    /** A group's hash in the high half over its offset plus one, or zero. */
    private long[] slots;

    private int groups;

    KeyTable(JobConf job, long budget, Progressable reporter) {
        this.comparator = job.getOutputKeyComparator();
        this.budget = Math.min(budget, LARGEST_BUDGET);
        this.reporter = reporter;
        clear();
    }

    /** Copies the record whose key starts at {@code key}, and whose value follows that. */
    void add(int partition, byte[] bytes, int key, int keyLength, int valueLength) {
        int group = groupOf(partition, bytes, key, keyLength);
        int size = RecordCursor.varintSize(valueLength) + valueLength;
        if (log.remaining() < Integer.BYTES + size) {
            log = grown(log, Integer.BYTES + size);
        }
        RecordCursor.putVarint(log.putInt(group).array(), log.position(), valueLength);
        log.position(log.position() + size - valueLength);
        log.put(bytes, key + keyLength, valueLength);
        keys.putInt(group + VALUES, keys.getInt(group + VALUES) + size);
    }

    /** Whether what it holds, and what sorting that would add, have reached the budget. */
    boolean isFull() {
        return (long) keys.capacity() + log.capacity() + log.position() + 8L * slots.length + 4L * groups >= budget;
    }

    /** Sorts the records and gives them up: those of each partition that has any. */
    List<Partition> drain() {
        Sorted sorted = new Sorted(keys, groups, comparator);
        if (groups > 0) {
            // The JDK's sort would throw at an inconsistent comparator, which jobs get away with under Hadoop's.
            new QuickSort().sort(sorted, 0, groups, reporter);
        }
        sorted.gatherValues(log);
        clear();
        return sorted.partitions();
    }

    private void clear() {
        keys = ByteBuffer.allocate(0);
        log = ByteBuffer.allocate(0);
        slots = new long[FEWEST_SLOTS];
        groups = 0;
    }

    private int groupOf(int partition, byte[] bytes, int key, int keyLength) {
        long hash = partition;
        for (int at = key; at < key + keyLength; at++) {
            hash = (hash + bytes[at] + 1) * 0x9E3779B97F4A7C15L;
        }
        hash >>>= 32;
        int slot = (int) hash & (slots.length - 1);
        for (; slots[slot] != 0; slot = (slot + 1) & (slots.length - 1)) {
            int group = (int) slots[slot] - 1;
            if (slots[slot] >>> 32 == hash && has(group, partition, bytes, key, keyLength)) {
                return group;
            }
        }
        if (keys.remaining() < KEY + keyLength) {
            keys = grown(keys, KEY + keyLength);
        }
        int group = keys.position();
        keys.putInt(partition).putInt(keyLength).putInt(0).put(bytes, key, keyLength);
        slots[slot] = hash << 32 | (group + 1);
        if (++groups > slots.length / 2) {
            growSlots();
        }
        return group;
    }

    private boolean has(int group, int partition, byte[] other, int key, int keyLength) {
        if (keys.getInt(group + PARTITION) != partition || keys.getInt(group + KEY_LENGTH) != keyLength) {
            return false;
        }
        byte[] bytes = keys.array();
        for (int at = 0; at < keyLength; at++) {
            if (bytes[group + KEY + at] != other[key + at]) {
                return false;
            }
        }
        return true;
    }

    private void growSlots() {
        long[] old = slots;
        slots = new long[2 * old.length];
        for (long entry : old) {
            if (entry != 0) {
                int slot = (int) (entry >>> 32) & (slots.length - 1);
                while (slots[slot] != 0) {
                    slot = (slot + 1) & (slots.length - 1);
                }
                slots[slot] = entry;
            }
        }
    }

    private static ByteBuffer grown(ByteBuffer buffer, int more) {
        long needed = (long) buffer.position() + more;
        if (needed > LARGEST_ARRAY) {
            throw new FaroException("A record of over 1 GiB cannot be combined or sorted in the JVM");
        }
        int capacity = (int) Math.max(needed, Math.min(LARGEST_ARRAY, buffer.capacity() * 3L / 2 + 4096));
        ByteBuffer grown = ByteBuffer.wrap(Arrays.copyOf(buffer.array(), capacity));
        grown.order(ByteOrder.nativeOrder()).position(buffer.position());
        return grown;
    }

    /** The groups in order, and their values end to end in the same order. */
    private static final class Sorted implements IndexedSortable {
        private final ByteBuffer keys;
        private final int[] order;
        private final RawComparator<?> comparator;
        private byte[] values;

        Sorted(ByteBuffer keys, int groups, RawComparator<?> comparator) {
            this.keys = keys;
            this.comparator = comparator;
            order = new int[groups];
            for (int rank = 1; rank < groups; rank++) {
                order[rank] = order[rank - 1] + KEY + field(rank - 1, KEY_LENGTH);
            }
        }

        @Override
        public int compare(int i, int j) {
            int partitions = field(i, PARTITION) - field(j, PARTITION);
            if (partitions != 0) {
                return partitions;
            }
            byte[] bytes = keys.array();
            return comparator.compare(
                    bytes, order[i] + KEY, field(i, KEY_LENGTH), bytes, order[j] + KEY, field(j, KEY_LENGTH));
        }

        @Override
        public void swap(int i, int j) {
            int first = order[i];
            order[i] = order[j];
            order[j] = first;
        }

        int field(int rank, int field) {
            return keys.getInt(order[rank] + field);
        }

        void gatherValues(ByteBuffer log) {
            int total = 0;
            for (int group : order) {
                int size = keys.getInt(group + VALUES);
                keys.putInt(group + VALUES, total);
                total += size;
            }
            values = new byte[total];
            RecordCursor cursor = new RecordCursor();
            for (int at = 0; at < log.position(); ) {
                int group = log.getInt(at);
                at += Integer.BYTES;
                cursor.reset(log.array(), at, log.position());
                int size = cursor.nextValue() - at;
                int to = keys.getInt(group + VALUES);
                System.arraycopy(log.array(), at, values, to, size);
                keys.putInt(group + VALUES, to + size);
                at += size;
            }
        }

        List<Partition> partitions() {
            List<Partition> partitions = new ArrayList<>();
            for (int start = 0, end = 1; end <= order.length; end++) {
                if (end == order.length || field(end, PARTITION) != field(start, PARTITION)) {
                    partitions.add(new Partition(this, start, end));
                    start = end;
                }
            }
            return partitions;
        }
    }

    /** The sorted records of one partition. */
    static final class Partition extends RawRecords {
        final int partition;

        private final Sorted sorted;
        private final int start;
        private final int end;
        private final RecordCursor values = new RecordCursor();
        private int next;
        private int position;
        private int groupEnd;

        private Partition(Sorted sorted, int start, int end) {
            this.partition = sorted.field(start, PARTITION);
            this.sorted = sorted;
            this.start = start;
            this.end = end;
            next = start;
            groupEnd = position = start == 0 ? 0 : sorted.field(start - 1, VALUES);
            values.reset(sorted.values, position, sorted.values.length);
        }

        @Override
        public boolean next() {
            if (position == groupEnd) {
                if (next == end) {
                    return false;
                }
                groupEnd = sorted.field(next++, VALUES);
                progress.set((float) (next - start) / (end - start));
            }
            position = values.nextValue();
            key.reset(sorted.keys.array(), sorted.order[next - 1] + KEY, sorted.field(next - 1, KEY_LENGTH));
            value.reset(sorted.values, position - values.valueLength, values.valueLength);
            return true;
        }
    }
}
