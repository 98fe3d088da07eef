package faro.core;

import static java.util.Collections.singletonMap;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.Test;

class ClientTest {
    private static Client client(String key, String value) {
        return new Client("faro.", singletonMap(key, value), false, 64 << 20, 1);
    }

    @Test
    void aMisspeltSettingIsRefusedByName() {
        String message = assertThrows(FaroException.class, () -> client("faro.replicaz", "2"))
                .getMessage();
        assertTrue(message.contains("faro.replicaz"), message);
    }

    @Test
    void aClosedClientThrowsAndMayBeClosedAgain() {
        Client client = client("faro.fallback", "true");
        assertTrue(client.fallsBack());
        client.close();
        client.close();
        client.unregister(0);
        assertEquals(
                "the Faro client is closed",
                assertThrows(FaroException.class, client::fallsBack).getMessage());
    }

    @Test
    void aDamagedHandleIsAnExceptionAndNotACrash() {
        try (Client client = client("faro.fallback", "true")) {
            for (byte[] handle : new byte[][] {{-1, -1, -1}, {}, null}) {
                assertThrows(
                        FaroException.class,
                        () -> client.reader(new Shuffle(handle, 1), new Inputs(), Cancellation.NONE));
            }
        }
    }
}
