package org.apache.spark.shuffle.faro;

import java.lang.reflect.Field;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import scala.Function0;

/** Mistakes for the link check to find. All compile against Spark 3.0, and each fails on some other version. */
final class Planted {
    static Object callsAMethodThatChanged() {
        return MapStatus$.MODULE$.apply(null, null, 0);
    }

    static Function0<Object> takesATraitForAFunction() {
        return () -> null;
    }

    abstract static class UsesAFieldThatChanged extends MemoryConsumer {
        UsesAFieldThatChanged() {
            super(null, 0, null);
            used = 0;
        }
    }

    static final class LacksALaterMethod extends ShuffleWriter<Object, Object> {
        @Override
        public void write(scala.collection.Iterator<scala.Product2<Object, Object>> records) {}

        @Override
        public scala.Option<org.apache.spark.scheduler.MapStatus> stop(boolean success) {
            return null;
        }
    }

    static final class OverridesWhatBecameFinal extends SortShuffleManager {
        OverridesWhatBecameFinal(SparkConf conf) {
            super(conf);
        }

        @Override
        public <K, C> ShuffleReader<K, C> getReader(
                ShuffleHandle handle, int start, int end, TaskContext context, ShuffleReadMetricsReporter metrics) {
            return null;
        }
    }

    static final class LooksUpALaterField {
        static final Field MAPS = SparkRelease.field(SortShuffleManager.class, "taskIdMapsForShuffle");
    }
}
