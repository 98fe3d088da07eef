package faro.flink.jobs;

import org.apache.flink.runtime.io.network.api.EndOfSuperstepEvent;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Puts what is broadcast among what is not, and finds out whether it kept its place. */
final class Watermarks {
    private Watermarks() {}

    /** Stamps ascending numbers with themselves, and now and then sends all consumers a watermark and an event. */
    static final class Emit extends AbstractStreamOperator<Long> implements OneInputStreamOperator<Long, Long> {
        private static final long serialVersionUID = 1;

        @Override
        public void processElement(StreamRecord<Long> record) throws Exception {
            long number = record.getValue();
            output.collect(new StreamRecord<>(number, number));
            if (number % 500 == 0) {
                output.emitWatermark(new Watermark(number));
                getContainingTask().getEnvironment().getWriter(0).broadcastEvent(EndOfSuperstepEvent.INSTANCE, false);
            }
        }
    }

    /** Drops the records that a watermark overtook, and adds one for the last watermark. */
    static final class Check extends AbstractStreamOperator<Long> implements OneInputStreamOperator<Long, Long> {
        private static final long serialVersionUID = 1;

        private long watermark = Long.MIN_VALUE;

        @Override
        public void processElement(StreamRecord<Long> record) {
            if (record.getTimestamp() > watermark) {
                output.collect(record);
            }
        }

        @Override
        public void processWatermark(Watermark mark) {
            watermark = mark.getTimestamp();
            if (watermark == Long.MAX_VALUE) {
                output.collect(new StreamRecord<>(-1L));
            }
        }
    }
}
