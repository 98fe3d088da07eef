package faro.flink.jobs;

import java.io.Serializable;
import org.apache.flink.api.common.accumulators.LongCounter;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/** Ends a stream in two accumulators: NAME.rows, and NAME.hash, to which each record adds. */
final class Digest<T> extends RichFlatMapFunction<T, Long> {
    private static final long serialVersionUID = 1;

    interface Hash<T> extends Serializable {
        long of(T record);
    }

    /** What the hash depends on. Each includes the one before. */
    enum Of {
        RECORDS,
        TASKS,
        ORDER
    }

    private final String name;
    private final Of what;

    @SuppressWarnings("serial")
    private final Hash<T> hash;

    private transient LongCounter rows;
    private transient LongCounter sum;
    private transient long task;

    Digest(String name, Of what, Hash<T> hash) {
        this.name = name;
        this.what = what;
        this.hash = hash;
    }

    static <T> void end(DataStream<T> stream, String name, Of what, Hash<T> hash) {
        discard(stream.flatMap(new Digest<>(name, what, hash), Types.LONG).name(name));
    }

    static void discard(SingleOutputStreamOperator<Long> stream) {
        stream.sinkTo(new DiscardingSink<>())
                .name("end")
                .getTransformation()
                .setParallelism(
                        stream.getParallelism(), stream.getTransformation().isParallelismConfigured());
    }

    @Override
    public void open(OpenContext context) {
        rows = getRuntimeContext().getLongCounter(name + ".rows");
        sum = getRuntimeContext().getLongCounter(name + ".hash");
        task = what == Of.RECORDS
                ? 0
                : Generator.mix(getRuntimeContext().getTaskInfo().getIndexOfThisSubtask());
    }

    @Override
    public void flatMap(T record, Collector<Long> out) {
        long place = what == Of.ORDER ? rows.getLocalValuePrimitive() : 0;
        sum.add(Generator.mix(hash.of(record) ^ (task + place)));
        rows.add(1L);
    }
}
