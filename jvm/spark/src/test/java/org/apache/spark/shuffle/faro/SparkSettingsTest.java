package org.apache.spark.shuffle.faro;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import faro.core.FaroException;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SparkSettingsTest {
    private static final String TRACKING = "spark.dynamicAllocation.shuffleTracking.enabled";

    private final SparkConf conf = new SparkConf(false);

    /** Making a manager does no I/O, so nothing has to listen at the address. */
    private boolean isReliableWithACluster() {
        FaroShuffleManager manager =
                new FaroShuffleManager(conf.set("spark.faro.cluster", "127.0.0.1:1,127.0.0.1:2"), true);
        manager.stop();
        return manager.isReliable();
    }

    @Test
    void aStoragePluginOfTheUsersKeepsSparksOwnShuffleEvenOnceFaroHasWrappedIt() {
        isReliableWithACluster();
        assertNull(new SparkSettings(conf).whyNotLocal());
        conf.set(SparkSettings.PLUGIN, "com.example.Storage");
        assertTrue(new SparkSettings(conf).whyNotLocal().contains("is com.example.Storage"));
        isReliableWithACluster();
        assertTrue(new SparkSettings(conf).whyNotLocal().contains("is com.example.Storage"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "spark.io.encryption.enabled",
                "spark.network.crypto.enabled",
                "spark.authenticate.enableSaslEncryption",
                "spark.ssl.rpc.enabled"
            })
    void anyOfSparksEncryptionSettingsTurnsOnFaros(String key) {
        assertFalse(new SparkSettings(conf).encrypts());
        assertTrue(new SparkSettings(conf.set(key, " TRUE ")).encrypts());
    }

    @ParameterizedTest
    @ValueSource(strings = {"spark.shuffle.push.enabled", "spark.shuffle.useOldFetchProtocol"})
    void whatWorkersCannotHonourIsRefusedByNameOnlyWithACluster(String key) {
        conf.set(key, " TRUE ");
        new FaroShuffleManager(conf, true).stop();
        assertEquals(1, conf.getAll().length, "no cluster, so nothing is set");
        String message =
                assertThrows(FaroException.class, this::isReliableWithACluster).getMessage();
        assertTrue(message.startsWith(key), message);
    }

    @Test
    void aBypassThresholdThatIsNoNumberIsRefusedByName() {
        SparkSettings settings = new SparkSettings(conf.set("spark.shuffle.sort.bypassMergeThreshold", "2k"));
        String message = assertThrows(FaroException.class, settings::faro).getMessage();
        assertTrue(message.startsWith("spark.shuffle.sort.bypassMergeThreshold=2k"), message);
    }

    @Test
    void dynamicAllocationMayRemoveExecutors() {
        conf.set("spark.dynamicAllocation.enabled", "true");
        assertTrue(isReliableWithACluster());
        assertEquals("false", conf.get(TRACKING));
    }

    @Test
    void dynamicAllocationKeepsExecutorsThatMayHoldFallbackOutput() {
        conf.set("spark.dynamicAllocation.enabled", "true").set("spark.faro.fallback", "true");
        assertFalse(isReliableWithACluster());
        assertFalse(conf.contains(TRACKING));
    }

    @ParameterizedTest
    @CsvSource({
        "spark.executor.memory, 512m, 384",
        "spark.executor.memory, 20g, 2048",
        "spark.executor.memoryOverhead, 1000, 1000",
        "spark.executor.memoryOverhead, 2G, 2048",
        "spark.memory.offHeap.size, 5g, 384"
    })
    void nativeMemoryIsTheExecutorsOverhead(String key, String value, long mebibytes) {
        assertEquals(mebibytes << 20, new SparkSettings(conf.setMaster("yarn").set(key, value)).nativeMemory());
    }

    @ParameterizedTest
    @CsvSource({"local, 1", "local[8], 4", "'local[12, 3]', 6", "yarn, 3", "'local-cluster[2,6,1024]', 3"})
    void taskSlotsFollowTheMaster(String master, int slots) {
        conf.setMaster(master).set("spark.executor.cores", "6").set("spark.task.cpus", "2");
        assertEquals(slots, new SparkSettings(conf).taskSlots());
    }

    @ParameterizedTest
    @ValueSource(strings = {"yarn", "k8s://https://api:6443"})
    void anExecutorInAContainerHasOneSlotUnlessToldOtherwise(String master) {
        assertEquals(1, new SparkSettings(conf.setMaster(master)).taskSlots());
    }

    @ParameterizedTest
    @ValueSource(strings = {"2.3.4", "2.40.0", "3.6.0", "3.50.0", "4.4.0", "4.30.0", "5.0.0-preview1"})
    void anUnsupportedSparkIsRefusedByName(String version) {
        String message = assertThrows(
                        FaroException.class, () -> SparkRelease.requireServedBy(SparkRelease.SPARK3_JAR, version))
                .getMessage();
        assertTrue(message.endsWith(version), message);
    }
}
