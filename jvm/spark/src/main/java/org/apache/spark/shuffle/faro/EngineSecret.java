package org.apache.spark.shuffle.faro;

import static java.nio.charset.StandardCharsets.UTF_8;

import faro.core.Shuffle;
import java.nio.ByteBuffer;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkEnv;

/**
 * Seals handles with a secret that Spark shares between an application's driver and its executors, if it has one. A
 * handle holds keys, and Spark ships and caches it as it does any part of a task.
 */
final class EngineSecret {
    private EngineSecret() {}

    static Shuffle seal(Shuffle shuffle) {
        byte[] secret = get();
        return secret.length == 0 ? shuffle : shuffle.seal(secret);
    }

    static Shuffle unseal(Shuffle shuffle) {
        byte[] secret = get();
        return secret.length == 0 ? shuffle : shuffle.unseal(secret);
    }

    /** Both of Spark's secrets: either may be the only one, and either may have travelled in the clear. */
    private static byte[] get() {
        SecurityManager security = SparkEnv.get().securityManager();
        byte[] io = security.getIOEncryptionKey().isDefined()
                ? security.getIOEncryptionKey().get()
                : new byte[0];
        byte[] authentication =
                security.isAuthenticationEnabled() ? security.getSecretKey().getBytes(UTF_8) : new byte[0];
        return ByteBuffer.allocate(io.length + authentication.length)
                .put(io)
                .put(authentication)
                .array();
    }
}
