package org.apache.spark.shuffle.faro;

import faro.core.Pages;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;
import scala.Tuple2;
import scala.collection.AbstractIterator;

/**
 * Reads {@link RecordFormat#ROWS} by pointing one row at each entry in turn, with no copy and no allocation.
 *
 * <p>As with Spark's own reader, the key is always 0 and a row is valid until the next call of {@link #next}.
 */
final class RowIterator extends AbstractIterator<Tuple2<Integer, UnsafeRow>> {
    private final Fetch fetch;
    private final TaskContext context;
    private final UnsafeRow row;
    private final Tuple2<Integer, UnsafeRow> pair;

    private byte[] page;
    // Offsets as Platform counts them, from the start of the array object.
    private long position;
    private long limit;

    RowIterator(Fetch fetch, int fields, TaskContext context) {
        this.fetch = fetch;
        this.context = context;
        this.row = new UnsafeRow(fields);
        this.pair = new Tuple2<>(0, row);
    }

    @Override
    public boolean hasNext() {
        return position < limit || turnPage();
    }

    @Override
    public Tuple2<Integer, UnsafeRow> next() {
        if (!hasNext()) {
            throw new NoSuchElementException();
        }
        context.killTaskIfInterrupted();
        int size = Platform.getInt(page, position);
        row.pointTo(page, position + Pages.HEADER, size);
        position += Pages.entrySize(size);
        fetch.countRecord();
        return pair;
    }

    private boolean turnPage() {
        int length = fetch.nextPage();
        page = fetch.page();
        position = Platform.BYTE_ARRAY_OFFSET;
        limit = position + length;
        if (length == 0) {
            fetch.finish();
        }
        return length > 0;
    }
}
