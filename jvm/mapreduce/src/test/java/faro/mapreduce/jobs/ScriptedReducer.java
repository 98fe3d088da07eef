package faro.mapreduce.jobs;

import java.io.IOException;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;

/** Does what its {@link Script} says once its input is sorted, and then adds up counts. */
public final class ScriptedReducer extends IntSumReducer<Text> {
    @Override
    protected void setup(Context context) throws IOException, InterruptedException {
        Script script = new Script(context);
        script.arrive();
        if (script.says("fail")) {
            throw new IOException("The test has this attempt fail");
        }
    }
}
