package faro.core;

import java.io.File;

/** Where the local store puts one attempt's data. The engine makes the empty file, and commits or deletes it. */
public final class Destination {
    /** For a shuffle on workers. */
    public static final Destination NONE = new Destination(null, null);

    final String path;
    final String checksum;

    /** {@code checksum} is ADLER32, CRC32 or CRC32C for {@link MapOutput#checksums}, or null for none. */
    public Destination(File file, String checksum) {
        this.path = file == null ? null : file.getPath();
        this.checksum = checksum;
    }
}
