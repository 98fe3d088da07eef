package faro.core;

import java.util.Arrays;

/** What a reader of a {@linkplain ShuffleSpec#declared declared} shuffle wants: some partitions of each winner. */
public final class Sources {
    private static final int WORDS = 3;

    /** The native bytes that a reader fetches ahead, unless it is frugal. */
    public static final long READ_AHEAD = 6 << 20;

    /** Whether the reader is to hold only a few blocks at a time, which is slower. */
    public boolean frugal;

    /** Whether entries are tagged with the position at which their source was added, and not with its map. */
    public boolean tagBySource;

    long[] words = new long[WORDS * 16];
    int count;

    /** Adds the partitions from {@code start} up to but without {@code end}. */
    public void add(int map, long attempt, int start, int end) {
        int at = WORDS * count++;
        if (at == words.length) {
            words = Arrays.copyOf(words, 2 * at);
        }
        words[at] = map;
        words[at + 1] = attempt;
        words[at + 2] = (long) start << 32 | Integer.toUnsignedLong(end);
    }
}
