package faro.core;

import java.util.Arrays;

/** What a reader must find: each partition in its range for which a winning attempt wrote a record. */
public final class Inputs {
    long[] words = new long[64];
    int count;
    boolean readAhead;

    /** Lets the local store keep more of these attempts for later readers. No other attempt may ever have their ids. */
    public void allowReadAhead() {
        readAhead = true;
    }

    public void add(int map, long attempt, int partition) {
        if (2 * count == words.length) {
            words = Arrays.copyOf(words, 2 * words.length);
        }
        words[2 * count] = attempt;
        words[2 * count + 1] = (long) map << 32 | partition;
        count++;
    }

    /** Differs, but for chance, between inputs that were not given the same pairs in the same order. */
    public long fingerprint() {
        long hash = count;
        for (int i = 0; i < 2 * count; i++) {
            hash = (Long.rotateLeft(hash, 29) ^ words[i]) * 0x9E3779B97F4A7C15L;
        }
        return hash;
    }
}
