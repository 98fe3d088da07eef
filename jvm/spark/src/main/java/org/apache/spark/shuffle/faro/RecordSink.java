package org.apache.spark.shuffle.faro;

import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/** Partitions and serializes JVM objects. Each is serialized before the call returns, as its producer may reuse it. */
interface RecordSink extends AutoCloseable {
    /** The tag that Spark's own shuffle gives serializers. */
    ClassTag<Object> ANY = ClassTag$.MODULE$.Any();

    void write(Object key, Object value);

    /** Moves what is buffered into pages, and returns how many records were written in all. */
    long finish();

    @Override
    void close();
}
