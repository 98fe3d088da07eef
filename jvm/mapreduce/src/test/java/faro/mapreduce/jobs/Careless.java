package faro.mapreduce.jobs;

import java.io.IOException;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;

/** Counts words, and ignores every failure to write one. */
@SuppressWarnings("SameNameButDifferent")
public final class Careless extends TokenCounterMapper {
    @Override
    public void map(Object key, Text line, Context context) throws InterruptedException {
        try {
            super.map(key, line, context);
        } catch (IOException e) {
            context.getCounter("test", "IGNORED").increment(1);
        }
    }

    /** A combiner that fails the first time that it runs in a task. */
    public static final class FailsOnce extends Reducer<Text, IntWritable, Text, IntWritable> {
        @Override
        protected void setup(Context context) throws IOException {
            if (context.getCounter("test", "IGNORED").getValue() == 0) {
                throw new IOException("The test has this combiner fail");
            }
        }
    }
}
