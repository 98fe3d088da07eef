package faro.mapreduce;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import faro.core.FaroException;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class JobSettingsTest {
    @ParameterizedTest
    @ValueSource(strings = {"3.3.0", "3.3.6-amzn-3", "3.4.1.7.3.1.0-197", "3.5.1-SNAPSHOT"})
    void vendorsBuildsOfSupportedVersionsPass(String version) {
        JobSettings.checkVersion(version);
    }

    @ParameterizedTest
    @ValueSource(strings = {"2.10.2", "3.2.4", "3.6.0", "3.30.0", "4.3.3", "Unknown"})
    void otherVersionsAreRefusedByName(String version) {
        String message = assertThrows(FaroException.class, () -> JobSettings.checkVersion(version))
                .getMessage();
        assertTrue(message.contains("3.3 to 3.5") && message.contains(version), message);
    }

    @Test
    void aJobDoesNotTakeTheHandleThatItInheritedFromAnother() {
        JobConf job = new JobConf();
        job.set("mapreduce.framework.name", "yarn");
        job.getCredentials().addSecretKey(new Text("faro.shuffle.job_1_0001"), new byte[9]);
        assertTrue(refusal(job, "attempt_1_0002_m_000000_0").contains("master is not running"));
        assertTrue(refusal(job, "attempt_1_0001_m_000000_0").contains("Faro needs"));
    }

    private static String refusal(JobConf job, String attempt) {
        MapTask task = new MapTask("job.xml", TaskAttemptID.forName(attempt), 0, null, 1);
        return assertThrows(FaroException.class, () -> JobShuffle.of(task, job)).getMessage();
    }

    @Test
    void nativeMemoryFollowsWhatTheHeapLeavesOfTheContainer() {
        JobConf job = new JobConf();
        assertEquals(12, JobSettings.nativeMemory(job, TaskType.REDUCE) >> 20);
        job.set(MRJobConfig.REDUCE_MEMORY_MB, "4096");
        job.set(MRJobConfig.REDUCE_JAVA_OPTS, "-server -Xmx2g");
        assertEquals(100, JobSettings.nativeMemory(job, TaskType.REDUCE) >> 20);
        job.set(MRJobConfig.IO_SORT_MB, "1000");
        assertEquals(381, JobSettings.nativeMemory(job, TaskType.REDUCE) >> 20);
        job.set(MRJobConfig.REDUCE_JAVA_OPTS, "-Xmx5g");
        assertEquals(4, JobSettings.nativeMemory(job, TaskType.REDUCE) >> 20);
    }
}
