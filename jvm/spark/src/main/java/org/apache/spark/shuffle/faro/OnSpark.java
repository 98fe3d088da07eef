package org.apache.spark.shuffle.faro;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Marks code that runs only on some versions of Spark, and so may name what the others lack. The link check passes
 * over it on those; whoever calls it must too.
 */
@Target({ElementType.TYPE, ElementType.METHOD})
@interface OnSpark {
    String from() default "0.0";

    /** Inclusive. */
    String to() default "99.0";
}
