package faro.flink.jobs;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.configuration.Configuration;

/** A job's name and its KEY=VALUE pairs, all between tabs. A key with a dot is a setting of Flink. */
final class Arguments {
    final String job;
    final Configuration settings = new Configuration();
    private final Map<String, String> own = new HashMap<>();

    Arguments(String line) {
        String[] words = line.split("\t", -1);
        job = words[0];
        for (int i = 1; i < words.length; i++) {
            String[] pair = words[i].split("=", 2);
            if (pair[0].contains(".")) {
                settings.setString(pair[0], pair[1]);
            } else {
                own.put(pair[0], pair[1]);
            }
        }
    }

    String text(String key) {
        return own.getOrDefault(key, "");
    }

    long rows() {
        return Long.parseLong(own.get("rows"));
    }
}
