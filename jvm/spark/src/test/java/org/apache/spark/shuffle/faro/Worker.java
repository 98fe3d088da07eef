package org.apache.spark.shuffle.faro;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;

/** A real worker process on loopback. */
final class Worker {
    final String address;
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

    void kill() throws InterruptedException {
        process.destroyForcibly().waitFor();
    }
}
