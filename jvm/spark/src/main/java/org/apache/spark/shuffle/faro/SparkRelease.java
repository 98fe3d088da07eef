package org.apache.spark.shuffle.faro;

import faro.core.FaroException;
import java.lang.reflect.Field;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;

/**
 * Which Spark this is, and which jar serves it. This class loads on any version, so that one which Faro does not
 * support is refused before anything can fail to link.
 */
final class SparkRelease {
    static final String SPARK2_JAR = "faro-spark2.jar";
    static final String SPARK3_JAR = "faro-spark.jar";

    private static final String VERSION = org.apache.spark.package$.MODULE$.SPARK_VERSION();
    private static final Pattern SPARK2 = Pattern.compile("2\\.4(\\D.*)?");
    private static final Pattern SPARK3 = Pattern.compile("(3\\.[0-5]|4\\.[0-3])(\\D.*)?");

    private SparkRelease() {}

    /** Returns {@code conf}, so that a constructor can make this check before its superclass's runs. */
    static SparkConf requireServedBy(String jar, SparkConf conf) {
        requireServedBy(jar, VERSION);
        return conf;
    }

    static void requireServedBy(String jar, String version) {
        boolean spark2 = SPARK2.matcher(version).matches();
        if (!spark2 && !SPARK3.matcher(version).matches()) {
            throw new FaroException("Faro supports Spark 2.4 to 4.3, not Spark " + version);
        }
        String needed = spark2 ? SPARK2_JAR : SPARK3_JAR;
        if (!needed.equals(jar)) {
            throw new FaroException(
                    "Spark " + version + " needs " + needed + ". Put that on the class path in place of " + jar + ".");
        }
    }

    static boolean isAtLeast(int major, int minor) {
        String[] parts = VERSION.split("\\D", 3);
        int ours = Integer.parseInt(parts[0]);
        return ours > major || (ours == major && Integer.parseInt(parts[1]) >= minor);
    }

    /** A private field of Spark's. Call this from a static initializer, where the link check runs it. */
    static Field field(Class<?> owner, String name) {
        try {
            Field field = owner.getDeclaredField(name);
            field.setAccessible(true);
            return field;
        } catch (NoSuchFieldException e) {
            throw differs(e);
        }
    }

    static FaroException differs(ReflectiveOperationException cause) {
        return new FaroException(
                "This build of Spark " + VERSION + " differs from the releases that Faro supports: " + cause, cause);
    }
}
