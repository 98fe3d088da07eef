package org.apache.spark.shuffle.faro;

import faro.core.PageWriter;
import faro.core.Pages;
import java.lang.reflect.Field;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.unsafe.Platform;
import scala.Product2;
import scala.collection.Iterator;

/**
 * Writes {@link RecordFormat#ROWS}, doing the work of Spark SQL's serializer with one copy of each row.
 *
 * <p>Only this class and {@link RowIterator} need Spark SQL, and they are loaded only for its shuffles.
 */
final class Rows {
    private static final Field FIELDS = SparkRelease.field(UnsafeRowSerializer.class, "numFields");
    private static final Field DATA_SIZE = SparkRelease.field(UnsafeRowSerializer.class, "dataSize");

    /** Up to here, copying by words costs less than the call to a bulk copy. */
    private static final int SHORT_ROW = 64;

    private Rows() {}

    static int fields(Serializer serializer) {
        return (Integer) get(FIELDS, serializer);
    }

    /** Returns the number of rows. */
    static <K, V> long write(
            Iterator<Product2<K, V>> records, ShuffleDependency<K, V, ?> dependency, PageWriter pages) {
        Partitioner partitioner = dependency.partitioner();
        long count = 0;
        long bytes = 0;
        while (records.hasNext()) {
            Product2<K, V> record = records.next();
            bytes += write((UnsafeRow) record._2(), partitioner.getPartition(record._1()), pages);
            count++;
        }
        // Adaptive execution would broadcast a side of any size if this stayed zero.
        SQLMetric dataSize = (SQLMetric) get(DATA_SIZE, dependency.serializer());
        if (dataSize != null) {
            dataSize.add(bytes);
        }
        return count;
    }

    private static int write(UnsafeRow row, int partition, PageWriter pages) {
        int size = row.getSizeInBytes();
        if (size > Pages.MAX_PIECE || (size & 7) != 0) {
            pages.write(partition, row.getBytes(), 0, size);
            return size;
        }
        long entry = pages.claim(Pages.HEADER + size);
        Platform.putLong(null, entry, Pages.header(size, partition));
        Object base = row.getBaseObject();
        long from = row.getBaseOffset();
        long to = entry + Pages.HEADER;
        if (size <= SHORT_ROW) {
            for (int i = 0; i < size; i += Long.BYTES) {
                Platform.putLong(null, to + i, Platform.getLong(base, from + i));
            }
        } else {
            Platform.copyMemory(base, from, null, to, size);
        }
        return size;
    }

    private static Object get(Field field, Serializer serializer) {
        try {
            return field.get(serializer);
        } catch (IllegalAccessException e) {
            throw Failures.unchecked(e);
        }
    }
}
