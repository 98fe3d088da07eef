package faro.core;

import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Carries the native library's log lines to slf4j on a daemon thread, since native threads never call Java. */
final class LogPump {
    private static final Logger LOG = LoggerFactory.getLogger("faro");
    private static final int WAIT_MILLIS = 1000;

    private volatile boolean stopped;

    static boolean wantsDebug() {
        return LOG.isDebugEnabled();
    }

    void start() {
        Thread thread = new Thread(this::run, "faro-log");
        thread.setDaemon(true);
        thread.start();
    }

    /** Lets the thread end at its next wake-up. A thread left in native code would delay the JVM's exit. */
    void stop() {
        stopped = true;
    }

    /** Logs the queued lines on this thread. */
    static void flush() {
        while (forward(0)) {}
    }

    private void run() {
        while (!stopped) {
            forward(WAIT_MILLIS);
        }
    }

    private static boolean forward(int waitMillis) {
        String line = Native.nextLogLine(waitMillis);
        if (line == null) {
            return false;
        }
        String text = line.substring(1);
        switch (line.charAt(0)) {
            case 'E':
                LOG.error(text);
                break;
            case 'W':
                LOG.warn(text);
                break;
            case 'I':
                LOG.info(text);
                break;
            default:
                LOG.debug(text);
        }
        return true;
    }
}
