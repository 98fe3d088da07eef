package faro.mapreduce.jobs;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.StringJoiner;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;

/** From lines of a station and a reading, lists each station's readings from the highest down. */
@SuppressWarnings("SameNameButDifferent")
public final class SecondarySort {
    private SecondarySort() {}

    public static final class Key implements WritableComparable<Key> {
        int station;
        int reading;

        @Override
        public void write(DataOutput out) throws IOException {
            out.writeInt(reading);
            out.writeInt(station);
        }

        @Override
        public void readFields(DataInput in) throws IOException {
            reading = in.readInt();
            station = in.readInt();
        }

        @Override
        public int compareTo(Key other) {
            return station == other.station
                    ? Integer.compare(other.reading, reading)
                    : Integer.compare(station, other.station);
        }
    }

    public static final class Parse extends Mapper<Object, Text, Key, IntWritable> {
        @Override
        protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
            String[] fields = line.toString().split(" ", 2);
            Key key = new Key();
            key.station = Integer.parseInt(fields[0]);
            key.reading = Integer.parseInt(fields[1]);
            context.write(key, new IntWritable(key.reading));
        }
    }

    public static final class ByStation extends Partitioner<Key, IntWritable> {
        @Override
        public int getPartition(Key key, IntWritable reading, int partitions) {
            return key.station % partitions;
        }
    }

    public static final class SameStation extends WritableComparator {
        public SameStation() {
            super(Key.class, true);
        }

        @Override
        @SuppressWarnings("rawtypes")
        public int compare(WritableComparable a, WritableComparable b) {
            return Integer.compare(((Key) a).station, ((Key) b).station);
        }
    }

    /** A combiner that keeps the first of each group, which is right only if it gets them in order. */
    public static final class KeepFirst extends Reducer<Key, IntWritable, Key, IntWritable> {
        @Override
        protected void reduce(Key key, Iterable<IntWritable> readings, Context context)
                throws IOException, InterruptedException {
            context.write(key, readings.iterator().next());
        }
    }

    public static final class Join extends Reducer<Key, IntWritable, IntWritable, Text> {
        @Override
        protected void reduce(Key key, Iterable<IntWritable> readings, Context context)
                throws IOException, InterruptedException {
            StringJoiner joined = new StringJoiner(" ");
            readings.forEach(reading -> joined.add(reading.toString()));
            context.write(new IntWritable(key.station), new Text(joined.toString()));
        }
    }
}
