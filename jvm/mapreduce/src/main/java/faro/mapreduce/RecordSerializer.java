package faro.mapreduce;

import faro.core.PageWriter;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.Serializer;
import org.apache.hadoop.mapred.JobConf;

/** Holds one record at a time, as the job's serializers write it. Unlike Hadoop's buffers, it takes no lock. */
final class RecordSerializer<K, V> {
    /** The key starts here, which leaves room before it for the two lengths. */
    private static final int KEY = 2 * RecordCursor.MAX_VARINT;

    private static final int MAX_END = KEY + (1 << 30);

    private final Class<K> keyClass;
    private final Class<V> valueClass;
    private final Serializer<K> keys;
    private final Serializer<V> values;

    private byte[] bytes = new byte[256];
    private int keyEnd;
    private int end;

    @SuppressWarnings("unchecked")
    RecordSerializer(JobConf job) throws IOException {
        keyClass = (Class<K>) job.getMapOutputKeyClass();
        valueClass = (Class<V>) job.getMapOutputValueClass();
        SerializationFactory factory = new SerializationFactory(job);
        keys = open(factory, keyClass);
        values = open(factory, valueClass);
    }

    void serialize(K key, V value) throws IOException {
        requireClass("key", keyClass, key);
        requireClass("value", valueClass, value);
        end = KEY;
        keys.serialize(key);
        keyEnd = end;
        values.serialize(value);
    }

    /** The bytes of the key and the value. */
    int size() {
        return end - KEY;
    }

    void writeTo(PageWriter writer, int partition) {
        int keyLength = keyEnd - KEY;
        int valueLength = end - keyEnd;
        int start = KEY - RecordCursor.varintSize(keyLength) - RecordCursor.varintSize(valueLength);
        RecordCursor.putVarint(bytes, RecordCursor.putVarint(bytes, start, keyLength), valueLength);
        writer.write(partition, bytes, start, end - start);
    }

    void addTo(KeyTable table, int partition) {
        table.add(partition, bytes, KEY, keyEnd - KEY, end - keyEnd);
    }

    private <T> Serializer<T> open(SerializationFactory factory, Class<T> type) throws IOException {
        Serializer<T> serializer = factory.getSerializer(type);
        if (serializer == null) {
            throw new IOException("No class in io.serializations can serialize " + type.getName());
        }
        serializer.open(new Unlocked(new Appender()));
        return serializer;
    }

    private static void requireClass(String part, Class<?> expected, Object found) throws IOException {
        if (found.getClass() != expected) {
            throw new IOException("Type mismatch in " + part + " from map: expected " + expected.getName()
                    + ", received " + found.getClass().getName());
        }
    }

    private void grow(int more) throws IOException {
        long needed = (long) end + more;
        if (needed > MAX_END) {
            throw new IOException("A serialized record is larger than Faro's limit of " + (MAX_END - KEY) + " bytes");
        }
        bytes = Arrays.copyOf(bytes, (int) Math.min(MAX_END, Math.max(needed, 2L * bytes.length)));
    }

    private final class Appender extends OutputStream {
        @Override
        public void write(int b) throws IOException {
            if (end == bytes.length) {
                grow(1);
            }
            bytes[end++] = (byte) b;
        }

        @Override
        public void write(byte[] from, int offset, int length) throws IOException {
            if (length > bytes.length - end) {
                grow(length);
            }
            System.arraycopy(from, offset, bytes, end, length);
            end += length;
        }
    }

    /** A serializer would wrap any other stream in one that locks. */
    @SuppressWarnings("UnsynchronizedOverridesSynchronized")
    private static final class Unlocked extends DataOutputStream {
        Unlocked(OutputStream out) {
            super(out);
        }

        @Override
        public void write(int b) throws IOException {
            out.write(b);
        }

        @Override
        public void write(byte[] from, int offset, int length) throws IOException {
            out.write(from, offset, length);
        }
    }
}
