package org.apache.spark.shuffle.faro;

import faro.core.Layout;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.serializer.Serializer;

/** How a shuffle's records become entries of a page. The driver chooses once, for writers and readers alike. */
enum RecordFormat {
    /** An entry is the bytes of a SQL row, and no serializer runs. */
    ROWS,
    /** An entry is one serialized record, and any run of them is a valid stream. */
    STREAM,
    /** An entry is a complete serializer stream of many records, for serializers whose records cannot be moved. */
    BUNDLES;

    static RecordFormat of(ShuffleDependency<?, ?, ?> dependency) {
        Serializer serializer = dependency.serializer();
        // By name, because Spark SQL may be absent.
        if (serializer.getClass().getName().equals("org.apache.spark.sql.execution.UnsafeRowSerializer")
                && dependency.aggregator().isEmpty()
                && dependency.keyOrdering().isEmpty()) {
            return ROWS;
        }
        return serializer.supportsRelocationOfSerializedObjects() ? STREAM : BUNDLES;
    }

    Layout layout(Serializer serializer) {
        if (this == ROWS) {
            return Layout.rows(Rows.fields(serializer));
        }
        return this == STREAM ? Layout.STREAM : Layout.RECORDS;
    }
}
