package faro.core;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Locale;

/**
 * Loads the native library out of the jar, once per class loader.
 *
 * <p>Each load uses a path of its own, because the JVM refuses one path to two class loaders. It is not done in a
 * static initializer, whose failure would hide its cause from every later caller.
 */
final class NativeLibrary {
    static final String DIRECTORY_PROPERTY = "faro.native.dir";
    private static final String FILE = "libfaro_jni.so";

    private static boolean loaded;
    private static FaroException failure;

    private NativeLibrary() {}

    @SuppressWarnings("StaticAssignmentOfThrowable") // Each caller gets a new exception with the same cause.
    static synchronized void load() {
        if (!loaded && failure == null) {
            String platform =
                    System.getProperty("os.name").toLowerCase(Locale.ROOT) + "-" + System.getProperty("os.arch");
            try {
                load(platform, Paths.get(System.getProperty(DIRECTORY_PROPERTY, System.getProperty("java.io.tmpdir"))));
                loaded = true;
            } catch (FaroException e) {
                failure = e;
            }
        }
        if (failure != null) {
            throw new FaroException(failure.getMessage(), failure.getCause());
        }
    }

    static void load(String platform, Path parent) {
        try (InputStream library = NativeLibrary.class.getResourceAsStream(platform + "/" + FILE)) {
            if (library == null) {
                throw new FaroException("This Faro jar has no native library for " + platform
                        + ". Faro runs on Linux; build the jar on the architecture that will run it.");
            }
            // The directory is private to its owner, so nobody can swap the file before it is loaded.
            Path directory = Files.createTempDirectory(parent.toAbsolutePath(), "faro-");
            Path file = directory.resolve(FILE);
            try {
                Files.copy(library, file);
                System.load(file.toString());
            } finally {
                // Failing to tidy up must not fail a load, or hide why one failed.
                file.toFile().delete();
                directory.toFile().delete();
            }
        } catch (IOException | UnsatisfiedLinkError e) {
            throw new FaroException(explain(e, parent), e);
        }
    }

    static String explain(Throwable error, Path parent) {
        if (error.toString().contains("GLIBC_")) {
            return "Faro cannot load its native library: " + error + ". The jar was built on a newer system than this"
                    + " host. Build it on one whose glibc is at least as old as this host's.";
        }
        return "Faro cannot load its native library through " + parent + ": " + error + ". If that directory is not"
                + " writable or is mounted noexec, name another with -D" + DIRECTORY_PROPERTY + "=DIR.";
    }
}
