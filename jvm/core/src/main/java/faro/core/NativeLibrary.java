package faro.core;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Loads the native library out of the jar, once per class loader. A jar may hold one for each of several platforms.
 *
 * <p>Each load uses a path of its own, because the JVM refuses one path to two class loaders. It is not done in a
 * static initializer, whose failure would hide its cause from every later caller.
 */
final class NativeLibrary {
    static final String DIRECTORY_PROPERTY = "faro.native.dir";

    private static boolean loaded;
    private static FaroException failure;

    private NativeLibrary() {}

    @SuppressWarnings("StaticAssignmentOfThrowable") // Each caller gets a new exception with the same cause.
    static synchronized void load() {
        if (!loaded && failure == null) {
            try {
                load(System.getProperties());
                loaded = true;
            } catch (FaroException e) {
                failure = e;
            }
        }
        if (failure != null) {
            throw new FaroException(failure.getMessage(), failure.getCause());
        }
    }

    static void load(Properties system) {
        String platform = platform(system.getProperty("os.name"), system.getProperty("os.arch"));
        if (!holds(platform)) {
            String held = Stream.of("linux-x86_64", "linux-aarch64", "macos-x86_64", "macos-aarch64")
                    .filter(NativeLibrary::holds)
                    .collect(Collectors.joining(", "));
            throw new FaroException("This Faro jar has no native library for " + platform + ", only for [" + held
                    + "]. Faro builds for Linux and macOS, on x86_64 and aarch64: see docs/install.md.");
        }
        List<String> refusals = new ArrayList<>();
        Throwable first = null;
        for (String directory : new LinkedHashSet<>(directories(system))) {
            try {
                loadThrough(Paths.get(directory), resource(platform));
                return;
            } catch (IOException | InvalidPathException | UnsatisfiedLinkError e) {
                refuseIfNoDirectoryWouldHelp(e);
                refusals.add("through " + directory + ": " + e);
                first = first == null ? e : first;
            }
        }
        throw new FaroException(
                "Faro cannot load its native library " + String.join("; ", refusals) + ". It needs a directory that is"
                        + " writable and not mounted noexec: name one with -D" + DIRECTORY_PROPERTY + "=DIR.",
                first);
    }

    /** The packages' name for what the JVM reports. */
    static String platform(String os, String arch) {
        String system = os.startsWith("Mac") ? "macos" : os.toLowerCase(Locale.ROOT);
        return system + "-" + (arch.equals("amd64") ? "x86_64" : arch);
    }

    /** Knows the words of glibc's loader and of musl's. */
    static void refuseIfNoDirectoryWouldHelp(Throwable error) {
        String said = "Faro cannot load its native library: " + error;
        if (said.contains("GLIBC_")) {
            throw new FaroException(
                    said + ". The jar was built on a newer system than this host. Those from `make package` need only"
                            + " glibc 2.17.",
                    error);
        }
        if (said.contains("Error loading shared library") || said.contains("Error relocating")) {
            throw new FaroException(said + ". It needs glibc, and this host has musl, as Alpine does.", error);
        }
    }

    /** Hardened hosts mount the temporary directory noexec, but engines run their tasks in one that is not. */
    private static List<String> directories(Properties system) {
        String chosen = system.getProperty(DIRECTORY_PROPERTY);
        return chosen != null
                ? Collections.singletonList(chosen)
                : Arrays.asList(
                        system.getProperty("java.io.tmpdir"),
                        system.getProperty("user.dir"),
                        system.getProperty("user.home"));
    }

    private static boolean holds(String platform) {
        return NativeLibrary.class.getResource(resource(platform)) != null;
    }

    private static String resource(String platform) {
        return platform + "/libfaro_jni" + (platform.startsWith("macos") ? ".dylib" : ".so");
    }

    private static void loadThrough(Path parent, String resource) throws IOException {
        // The directory is private to its owner, so nobody can swap the file before it is loaded.
        Path directory = Files.createTempDirectory(parent.toAbsolutePath(), "faro-");
        Path file = directory.resolve(Paths.get(resource).getFileName());
        try (InputStream library = NativeLibrary.class.getResourceAsStream(resource)) {
            Files.copy(library, file);
            loadOnLastingThread(file);
        } finally {
            // Failing to tidy up must not fail a load, or hide why one failed.
            file.toFile().delete();
            directory.toFile().delete();
        }
    }

    /**
     * The library's allocator knows the thread that loaded it by an id, which the system gives to another thread once
     * that one has ended. The other would then crash the JVM, so the first must never end.
     */
    private static void loadOnLastingThread(Path file) {
        CompletableFuture<Throwable> outcome = new CompletableFuture<>();
        Runnable load = () -> {
            try {
                System.load(file.toString());
            } catch (Throwable e) {
                outcome.complete(e);
                return;
            }
            outcome.complete(null);
            while (true) {
                Thread.interrupted();
                LockSupport.park();
            }
        };
        Thread thread = new Thread(load, "faro-library");
        thread.setDaemon(true);
        thread.start();
        Throwable error = outcome.join();
        if (error instanceof UnsatisfiedLinkError) {
            throw (UnsatisfiedLinkError) error;
        } else if (error != null) {
            throw new FaroException("Faro cannot load its native library: " + error, error);
        }
    }
}
