package faro.core;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.Properties;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NativeLibraryTest {
    private final Properties system = new Properties(System.getProperties());

    @TempDir
    Path directory;

    @Test
    void platformsHaveThePackagesNames() {
        assertEquals("linux-x86_64", NativeLibrary.platform("Linux", "amd64"));
        assertEquals("linux-aarch64", NativeLibrary.platform("Linux", "aarch64"));
        assertEquals("macos-x86_64", NativeLibrary.platform("Mac OS X", "x86_64"));
        assertEquals("macos-aarch64", NativeLibrary.platform("Mac OS X", "aarch64"));
    }

    @Test
    void aPlatformThatTheJarLacksIsRefusedByName() {
        String here = NativeLibrary.platform(system.getProperty("os.name"), system.getProperty("os.arch"));
        system.setProperty("os.name", "Plan9");
        system.setProperty("os.arch", "mips");
        String message = refusal();
        assertTrue(message.contains("no native library for plan9-mips, only for [" + here + "]"), message);
    }

    @Test
    void aChosenDirectoryIsTheOnlyOneTried() {
        system.setProperty("faro.native.dir", missing("chosen"));
        String message = refusal();
        assertTrue(message.contains(missing("chosen")), message);
    }

    @Test
    void whenNoDirectoryServesEachIsNamedWithTheWayOut() {
        String[] keys = {"java.io.tmpdir", "user.dir", "user.home"};
        for (String key : keys) {
            system.setProperty(key, missing(key));
        }
        String message = refusal();
        for (String key : keys) {
            assertTrue(message.contains(missing(key)), message);
        }
        assertTrue(message.contains("-Dfaro.native.dir"), message);
    }

    @ParameterizedTest
    @CsvSource({
        "/lib64/libc.so.6: version GLIBC_2.34 not found, built on a newer system",
        "Error loading shared library ld-linux-x86-64.so.2: No such file or directory, has musl",
        "Error relocating libfaro_jni.so: gnu_get_libc_version: symbol not found, has musl",
    })
    void theWrongLibcIsNotBlamedOnTheDirectory(String said, String cause) {
        Error error = new UnsatisfiedLinkError(said);
        String message = assertThrows(FaroException.class, () -> NativeLibrary.refuseIfNoDirectoryWouldHelp(error))
                .getMessage();
        assertTrue(message.contains(said) && message.contains(cause), message);
        assertFalse(message.contains("noexec"), message);
    }

    @Test
    void theWorkingDirectoryStandsInForTheTemporaryOneAndKeepsNoFile() {
        system.setProperty("java.io.tmpdir", missing("tmp"));
        system.setProperty("user.dir", directory.toString());
        system.setProperty("user.home", missing("home"));
        NativeLibrary.load(system);
        assertArrayEquals(new String[0], directory.toFile().list());
    }

    private String missing(String name) {
        return directory.resolve(name).toString();
    }

    private String refusal() {
        return assertThrows(FaroException.class, () -> NativeLibrary.load(system))
                .getMessage();
    }
}
