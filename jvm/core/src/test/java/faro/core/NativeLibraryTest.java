package faro.core;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class NativeLibraryTest {
    private static final String PLATFORM = "linux-" + System.getProperty("os.arch");

    @TempDir
    Path directory;

    @Test
    void aPlatformThatTheJarLacksIsRefusedByName() {
        String message = assertThrows(FaroException.class, () -> NativeLibrary.load("plan9-mips", directory))
                .getMessage();
        assertTrue(message.contains("no native library for plan9-mips"), message);
    }

    @Test
    void anUnusableDirectoryNamesTheWayOut() {
        Path missing = directory.resolve("missing");
        String message = assertThrows(FaroException.class, () -> NativeLibrary.load(PLATFORM, missing))
                .getMessage();
        assertTrue(message.contains(missing.toString()) && message.contains("-Dfaro.native.dir"), message);
    }

    @Test
    void anOldGlibcIsNotBlamedOnTheDirectory() {
        Error error = new UnsatisfiedLinkError("/lib64/libc.so.6: version `GLIBC_2.34' not found");
        String message = NativeLibrary.explain(error, directory);
        assertTrue(message.contains("GLIBC_2.34") && message.contains("built on a newer system"), message);
        assertFalse(message.contains("noexec"), message);
    }

    @Test
    void loadingLeavesNoFile() {
        NativeLibrary.load(PLATFORM, directory);
        assertArrayEquals(new String[0], directory.toFile().list());
    }
}
