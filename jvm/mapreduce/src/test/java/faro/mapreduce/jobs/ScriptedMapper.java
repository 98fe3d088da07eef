package faro.mapreduce.jobs;

import java.io.IOException;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;

/** Counts words, and then does what its {@link Script} says. */
public final class ScriptedMapper extends TokenCounterMapper {
    /** More than a writer buffers, so that some reach the workers. */
    private static final int POISONED_RECORDS = 500_000;

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
        Script script = new Script(context);
        for (int record = script.says("poison") ? POISONED_RECORDS : 0; record > 0; record--) {
            context.write(new Text("poison" + record % 100), new IntWritable(1));
        }
        script.arrive();
        if (script.says("fail")) {
            throw new IOException("The test has this attempt fail");
        }
    }
}
