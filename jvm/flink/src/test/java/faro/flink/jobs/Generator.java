package faro.flink.jobs;

import java.io.Serializable;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/** Makes a record of each number below {@code rows}. Unlike a source's splits, each task's share is fixed. */
final class Generator<T> extends RichFlatMapFunction<Long, T> {
    private static final long serialVersionUID = 1;

    interface Maker<T> extends Serializable {
        T make(long number);
    }

    private final long rows;

    @SuppressWarnings("serial")
    private final Maker<T> maker;

    private Generator(long rows, Maker<T> maker) {
        this.rows = rows;
        this.maker = maker;
    }

    static <T> SingleOutputStreamOperator<T> of(
            StreamExecutionEnvironment env, long rows, TypeInformation<T> type, Maker<T> maker) {
        return env.fromSequence(0, 0)
                .setParallelism(1)
                .broadcast()
                .flatMap(new Generator<>(rows, maker), type)
                .setParallelism(env.getParallelism() > 0 ? env.getParallelism() : 4)
                .name("produce");
    }

    /** A number whose bits all depend on those of {@code value}. */
    static long mix(long value) {
        long mixed = (value + 1) * 0x9e3779b97f4a7c15L;
        mixed = (mixed ^ mixed >>> 32) * 0xd6e8feb86659fd93L;
        return mixed ^ mixed >>> 32;
    }

    /** Bytes that do not compress. */
    static byte[] noise(long seed, int length) {
        byte[] bytes = new byte[length];
        long word = 0;
        for (int i = 0; i < length; i++) {
            word = i % 8 == 0 ? mix(seed << 20 ^ i) : word >>> 8;
            bytes[i] = (byte) word;
        }
        return bytes;
    }

    @Override
    public void flatMap(Long start, Collector<T> out) {
        TaskInfo task = getRuntimeContext().getTaskInfo();
        int index = task.getIndexOfThisSubtask();
        int tasks = task.getNumberOfParallelSubtasks();
        for (long number = rows * index / tasks, end = rows * (index + 1) / tasks; number < end; number++) {
            out.collect(maker.make(number));
        }
    }
}
