import org.apache.spark.ShuffleSuite;
import org.apache.spark.SparkConf;
import org.scalatest.tools.Runner;
import scala.Tuple2;

/** Spark's own tests of a shuffle, with the manager that was submitted. The argument is a folder for the report. */
public final class FaroShuffleSuite extends ShuffleSuite {
    public FaroShuffleSuite() {
        for (Tuple2<String, String> setting : new SparkConf().getAll()) {
            if (setting._1().matches("spark\\.(shuffle\\.manager|faro\\..*|executor\\.extraJavaOptions)")) {
                conf().set(setting._1(), setting._2());
            }
        }
    }

    public static void main(String[] arguments) {
        Runner.run(new String[] {"-s", FaroShuffleSuite.class.getName(), "-u", arguments[0], "-eWS"});
        // Some cases leave threads behind.
        System.exit(0);
    }
}
