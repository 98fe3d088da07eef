package faro.mapreduce;

import java.io.IOException;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapreduce.task.reduce.Shuffle;

/** The class to name in {@code mapreduce.job.reduce.shuffle.consumer.plugin.class}. */
public final class FaroShuffleConsumer<K, V> implements ShuffleConsumerPlugin<K, V> {
    private ShuffleConsumerPlugin<K, V> chosen;

    @Override
    public void init(Context<K, V> context) {
        JobShuffle shuffle = JobShuffle.of(context.getReduceTask(), context.getJobConf());
        chosen = shuffle.hasFallenBack() ? new Shuffle<>() : new SortingConsumer<>(shuffle);
        chosen.init(context);
    }

    @Override
    public RawKeyValueIterator run() throws IOException, InterruptedException {
        return chosen.run();
    }

    @Override
    public void close() {
        chosen.close();
    }
}
