package org.apache.spark.shuffle.faro;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkConf;

/** A real worker process on loopback. */
final class Worker {
    private final String address;
    private final Process process;

    Worker(Path directory) throws IOException, InterruptedException {
        InetAddress loopback = InetAddress.getByAddress(new byte[] {127, 0, 0, 1});
        int port;
        try (ServerSocket probe = new ServerSocket(0, 1, loopback)) {
            port = probe.getLocalPort();
        }
        address = "127.0.0.1:" + port;
        String data = directory.resolve("data").toString();
        process = new ProcessBuilder(System.getProperty("faro.binary"), "worker", "--listen", address, "--dir", data)
                .redirectErrorStream(true)
                .redirectOutput(directory.resolve("log").toFile())
                .start();
        for (int tries = 0; ; tries++) {
            try {
                new Socket(loopback, port).close();
                return;
            } catch (IOException e) {
                if (process.waitFor(20, TimeUnit.MILLISECONDS) || tries == 1000) {
                    kill();
                    throw e;
                }
            }
        }
    }

    /** A local application whose every shuffle goes to this worker. */
    SparkConf sparkConf() {
        return new SparkConf(false)
                .setMaster("local[2]")
                .setAppName("test")
                .set("spark.driver.host", "127.0.0.1")
                .set("spark.ui.enabled", "false")
                .set("spark.shuffle.manager", FaroShuffleManager.class.getName())
                .set("spark.faro.cluster", address)
                .set("spark.faro.replicas", "1")
                .set("spark.faro.fallback", "false");
    }

    void kill() throws InterruptedException {
        process.destroyForcibly().waitFor();
    }
}
