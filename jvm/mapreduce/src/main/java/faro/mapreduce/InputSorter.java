package faro.mapreduce;

import java.io.IOException;
import org.apache.hadoop.mapred.RawKeyValueIterator;

/** Sorts a reducer's input, of any size. */
interface InputSorter {
    /** Takes a page from a {@link faro.core.PageReader}. */
    void add(byte[] page, int length) throws IOException;

    /** Ends the input. */
    RawKeyValueIterator sorted() throws IOException;

    /** Frees its memory and files. May be repeated. */
    void close();
}
