package faro.mapreduce.jobs;

import org.apache.hadoop.io.Text;

/** A subclass of a comparator that Rust knows, with another order. */
public final class Backwards extends Text.Comparator {
    @Override
    public int compare(byte[] a, int aStart, int aLength, byte[] b, int bStart, int bLength) {
        return super.compare(b, bStart, bLength, a, aStart, aLength);
    }
}
