import faro.core.Cancellation;
import faro.core.Client;
import faro.core.Destination;
import faro.core.EntryStream;
import faro.core.Inputs;
import faro.core.Layout;
import faro.core.PageReader;
import faro.core.PageWriter;
import faro.core.Shuffle;
import faro.core.ShuffleSpec;
import faro.core.TaskMemory;
import java.io.DataInputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** Shuffles rows through a jar with no engine, which is quick enough under an emulator. Arguments: KEY=VALUE... */
public final class RoundTrip {
    private static final int ROWS = 100_000;

    public static void main(String[] arguments) throws Exception {
        Map<String, String> settings = new HashMap<>();
        for (String argument : arguments) {
            settings.put(argument.split("=")[0], argument.split("=")[1]);
        }
        try (Client client = new Client("faro.", settings, true, 64 << 20, 1)) {
            client.startMaster("127.0.0.1", "127.0.0.1", "round-trip", "round-trip", "nobody");
            Shuffle shuffle = client.register(new ShuffleSpec(0, 1, 1, Layout.rows(2)));
            try (PageWriter writer = client.writer(shuffle, 0, 0, Destination.NONE, new Plenty(), Cancellation.NONE)) {
                for (int i = 0; i < ROWS; i++) {
                    byte[] row = row(i);
                    writer.write(0, row, 0, row.length);
                }
                writer.finish();
            }
            Inputs inputs = new Inputs();
            inputs.add(0, 0, 0);
            try (PageReader reader = client.reader(shuffle, inputs, Cancellation.NONE)) {
                EntryStream entries = new EntryStream(reader::next, reader::page);
                int count = 0;
                for (; entries.nextEntry(); count++) {
                    byte[] read = new byte[entries.available()];
                    new DataInputStream(entries).readFully(read);
                    if (!Arrays.equals(read, row(count))) {
                        throw new AssertionError("row " + count + " changed");
                    }
                }
                System.out.println(count + " rows");
            }
        }
        Files.readAllLines(Paths.get("/proc/self/maps")).forEach(System.out::println);
    }

    /** A number and a string, as Spark lays them out. */
    private static byte[] row(int i) {
        byte[] text = Long.toHexString(i * 0x9E3779B97F4A7C15L).getBytes(StandardCharsets.US_ASCII);
        ByteBuffer row = ByteBuffer.allocate(24 + (text.length + 7) / 8 * 8).order(ByteOrder.LITTLE_ENDIAN);
        return row.putLong(0).putLong(i * 7L).putLong(24L << 32 | text.length).put(text).array();
    }

    private static final class Plenty implements TaskMemory {
        @Override
        public long acquire(long bytes) {
            return bytes;
        }

        @Override
        public void release(long bytes) {}
    }
}
