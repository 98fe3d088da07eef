package faro.flink;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.flink.runtime.event.AbstractEvent;
import org.apache.flink.runtime.io.network.api.serialization.EventSerializer;

/** Events travel among the records, behind a byte that no record's length opens with, and are read back alone. */
final class Events {
    private static final byte MARK = -1;

    private Events() {}

    static byte[] toRecord(AbstractEvent event) throws IOException {
        ByteBuffer bytes = EventSerializer.toSerializedEvent(event);
        return ByteBuffer.allocate(1 + bytes.remaining()).put(MARK).put(bytes).array();
    }

    /** The bytes that Flink's own shuffle counts for an event. */
    static int size(AbstractEvent event) throws IOException {
        return EventSerializer.toSerializedEvent(event).remaining();
    }

    static boolean isEvent(byte[] page, int offset) {
        return page[offset] == MARK;
    }

    static AbstractEvent fromRecord(byte[] page, int offset, int length) throws IOException {
        return EventSerializer.fromSerializedEvent(
                ByteBuffer.wrap(page, offset + 1, length - 1), Events.class.getClassLoader());
    }
}
