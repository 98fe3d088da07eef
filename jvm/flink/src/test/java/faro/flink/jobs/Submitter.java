package faro.flink.jobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.ExceptionUtils;

/**
 * Submits the jobs of the tests and benchmarks, on Flink 1.20 and 2.3 alike. For each line of {@link Arguments} it prints
 * one line: the job's id, or a "!" and why there is none.
 */
public final class Submitter {
    private Submitter() {}

    public static void main(String[] unused) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err);
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            try {
                answers.println(submit(new Arguments(line)));
            } catch (Exception | LinkageError e) {
                answers.println("!" + ExceptionUtils.stringifyException(e).replace('\n', '\t'));
            }
            answers.flush();
        }
    }

    private static JobID submit(Arguments arguments) throws Exception {
        if (arguments.job.equals("dataset")) {
            return DataSetJob.submit(arguments);
        }
        StreamExecutionEnvironment env = new StreamExecutionEnvironment(arguments.settings);
        if (arguments.job.equals("sql")) {
            SqlJob.build(env, arguments);
        } else {
            new StreamJobs(env, arguments).build();
        }
        return env.executeAsync(arguments.job).getJobID();
    }
}
