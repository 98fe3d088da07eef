package org.apache.spark.shuffle.faro;

import java.util.List;
import java.util.function.Function;
import scala.Function2;
import scala.collection.Seq;
import scala.collection.immutable.$colon$colon;
import scala.collection.immutable.Nil$;
import scala.runtime.AbstractFunction2;

/** Scala's lists and functions, made with only what all of its versions share. */
final class ScalaValues {
    private ScalaValues() {}

    @SuppressWarnings("unchecked")
    static <A, B> Seq<B> list(List<A> items, Function<A, B> convert) {
        Object list = Nil$.MODULE$;
        for (int i = items.size() - 1; i >= 0; i--) {
            list = new $colon$colon<>(convert.apply(items.get(i)), (scala.collection.immutable.List<B>) list);
        }
        return (Seq<B>) list;
    }

    /** The function that returns its second argument. */
    static <A, B> Function2<A, B, B> second() {
        return new AbstractFunction2<A, B, B>() {
            @Override
            public B apply(A first, B second) {
                return second;
            }
        };
    }
}
