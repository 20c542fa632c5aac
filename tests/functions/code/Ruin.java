package samples;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.pulsar.functions.api.Context;
import org.apache.pulsar.functions.api.Function;
import org.apache.pulsar.functions.api.Record;
import org.apache.pulsar.io.core.Sink;
import org.apache.pulsar.io.core.SinkContext;

/** Does the harm that a message names. */
public class Ruin implements Function<String, String> {
    private static final List<Object> HOARD = new ArrayList<>();

    @Override
    public String process(String harm, Context context) {
        commit(harm);
        return harm;
    }

    static void commit(String harm) {
        switch (harm) {
            case "exit" -> System.exit(78);
            case "throw" -> throw new IllegalStateException("Told to throw");
            case "collect" -> {
                while (true) {
                    System.gc();
                }
            }
            case "fill" -> {
                while (true) {
                    HOARD.add(new byte[10_000_000]);
                }
            }
            default -> {
            }
        }
    }

    /** Does the harm that its configuration names, as it opens. */
    public static class Opening implements Sink<String> {
        @Override
        public void open(Map<String, Object> config, SinkContext context) {
            commit((String) config.get("harm"));
        }

        @Override
        public void write(Record<String> record) {}

        @Override
        public void close() {}
    }
}
