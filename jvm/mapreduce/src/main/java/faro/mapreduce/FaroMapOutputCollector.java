package faro.mapreduce;

import java.io.IOException;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.MapTask;

/** The class to name in {@code mapreduce.job.map.output.collector.class}. */
public final class FaroMapOutputCollector<K, V> implements MapOutputCollector<K, V> {
    private MapOutputCollector<K, V> chosen;

    @Override
    public void init(Context context) throws IOException, ClassNotFoundException {
        JobShuffle shuffle = JobShuffle.of(context.getMapTask(), context.getJobConf());
        chosen = shuffle.hasFallenBack() ? new MapTask.MapOutputBuffer<>() : new PushingCollector<>(shuffle);
        chosen.init(context);
    }

    @Override
    public void collect(K key, V value, int partition) throws IOException, InterruptedException {
        chosen.collect(key, value, partition);
    }

    @Override
    public void flush() throws IOException, InterruptedException, ClassNotFoundException {
        chosen.flush();
    }

    @Override
    public void close() throws IOException, InterruptedException {
        chosen.close();
    }
}
