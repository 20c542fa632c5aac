package geminga.junit;

import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What a test can do with a broker. Any thread may call it, and a failure is a {@link GemingaException}. */
public interface GemingaControls {
    /** Returns the URL for Pulsar clients, such as {@code pulsar://127.0.0.1:40211}. */
    String serviceUrl();

    /** Returns the URL of the admin API and the console, such as {@code http://127.0.0.1:35067}. */
    String adminUrl();

    /** Returns the {@code pulsar+ssl} URL of a broker with the setting {@code brokerServicePortTls}. */
    String serviceUrlTls();

    /** Returns the {@code https} URL of a broker with the setting {@code webServicePortTls}. */
    String adminUrlTls();

    /** Returns all that the broker has logged. */
    String log();

    /**
     * Calls the admin API, and returns the body of its reply.
     *
     * @param json the request's body, which may be empty or null
     * @throws GemingaException with the status and the broker's reason, if the call is refused
     */
    String call(String method, String path, String json);

    /** Calls the admin API without a body. */
    default String call(String method, String path) {
        return call(method, path, null);
    }

    /**
     * Returns the broker to its start, which drops its clients' connections. It then waits up to five
     * seconds for the consumers that were connected to subscribe again, so that they miss no message.
     */
    void reset();

    /**
     * Returns the committed messages of a topic, and of all its partitions, that match. It needs no subscription.
     *
     * @param parameters those of the route, as in {@code Map.of("key", "k", "where", "value.total > 100")}.
     *     A collection gives a filter several times, and a time may be an {@link Instant}.
     */
    default List<FoundMessage> search(String topic, Map<String, ?> parameters) {
        return Messages.search(this, Messages.topicPath(topic), parameters);
    }

    /** Returns all the committed messages of a topic. */
    default List<FoundMessage> search(String topic) {
        return search(topic, Map.of());
    }

    /** Searches all the topics of a namespace, such as {@code public/default}. */
    default List<FoundMessage> searchNamespace(String namespace, Map<String, ?> parameters) {
        return Messages.search(this, "/geminga/v1/namespaces/" + namespace, parameters);
    }

    /** Sends lines of JSON as messages, such as those of {@code geminga admin topics export}. */
    default void importMessages(String topic, String lines) {
        call("POST", Messages.topicPath(topic) + "/import", lines);
    }

    /** Returns the time on the broker's clock. */
    default Instant now() {
        return Instant.ofEpochMilli(Long.parseLong(Json.field(call("GET", "/geminga/v1/clock"), "nowMs")));
    }

    /** Moves the broker's clock, to the millisecond. All that falls due has happened when this returns. */
    default void advance(Duration duration) {
        BigDecimal seconds = BigDecimal.valueOf(duration.toMillis(), 3);
        call("POST", "/geminga/v1/clock/advance", Json.object(Map.of("seconds", seconds)));
    }

    /** Adds a fault, such as {@code {"kind": "lose_receipt", "topic": "orders", "count": 1}}. */
    default Fault fault(String json) {
        String id = Json.field(call("POST", "/geminga/v1/faults", json), "id");
        return new Fault(this, "/geminga/v1/faults/" + id);
    }

    /** Adds a fault, as in {@code fault("lose_receipt", Map.of("topic", "orders", "count", 1))}. */
    default Fault fault(String kind, Map<String, ?> fields) {
        Map<String, Object> all = new LinkedHashMap<>(fields);
        all.put("kind", kind);
        return fault(Json.object(all));
    }

    /** Removes all faults. */
    default void clearFaults() {
        call("DELETE", "/geminga/v1/faults");
    }
}
