package geminga.junit;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A private broker on free ports, with a temporary store. It needs no test framework, and it stops
 * when it is closed or when the JVM ends, even by a kill.
 *
 * <pre>{@code
 * try (GemingaBroker broker = GemingaBroker.start("topics: [orders]")) {
 *     PulsarClient client = PulsarClient.builder().serviceUrl(broker.serviceUrl()).build();
 * }
 * }</pre>
 */
public final class GemingaBroker implements GemingaControls, AutoCloseable {
    private static final Duration RECONNECTION = Duration.ofSeconds(5);
    private static final Pattern CONSUMERS = Pattern.compile("(?m)^pulsar_broker_consumers_count\\{.*\\} (\\d+)");

    /** The client is slow to make, so it waits for the first call. */
    private static final class Http {
        static final HttpClient CLIENT = HttpClient.newBuilder()
                .version(HttpClient.Version.HTTP_1_1)
                .proxy(HttpClient.Builder.NO_PROXY)
                .build();
    }

    final BrokerProcess process;
    private final String token;

    private GemingaBroker(GemingaOptions options) {
        process = BrokerProcess.start(options);
        token = options.token;
    }

    /** Starts an empty broker. */
    public static GemingaBroker start() {
        return start(new GemingaOptions());
    }

    /** Starts a broker with the text of an init file. */
    public static GemingaBroker start(String init) {
        return start(new GemingaOptions().init(init));
    }

    /**
     * Starts a broker, and returns once it is ready.
     *
     * @throws GemingaException with the broker's log, if it does not start
     */
    public static GemingaBroker start(GemingaOptions options) {
        return new GemingaBroker(options);
    }

    /** Returns the id of the broker's process. */
    public long pid() {
        return process.pid();
    }

    @Override
    public String serviceUrl() {
        return process.url("brokerServiceUrl");
    }

    @Override
    public String adminUrl() {
        return process.url("webServiceUrl");
    }

    @Override
    public String serviceUrlTls() {
        return process.url("brokerServiceUrlTls");
    }

    @Override
    public String adminUrlTls() {
        return process.url("webServiceUrlTls");
    }

    @Override
    public String log() {
        return process.log(0);
    }

    @Override
    public String call(String method, String path, String json) {
        String call = method + " " + path;
        if (!path.startsWith("/")) {
            throw new IllegalArgumentException(call + ": the path must start with a slash");
        }
        // The port of a broker that has ended may by now be another's.
        if (!process.isAlive()) {
            throw new GemingaException(call + ": Geminga has ended. Its log:\n" + log());
        }
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(adminUrl() + path))
                .method(method, json == null ? BodyPublishers.noBody() : BodyPublishers.ofString(json))
                .header("Content-Type", "application/json")
                .timeout(BrokerProcess.PATIENCE);
        if (token != null) {
            request.header("Authorization", "Bearer " + token);
        }
        try {
            HttpResponse<String> reply = Http.CLIENT.send(request.build(), BodyHandlers.ofString());
            if (reply.statusCode() / 100 != 2) {
                throw new GemingaException(call + ": " + reply.statusCode() + " " + reply.body(), reply.statusCode());
            }
            return reply.body();
        } catch (IOException failure) {
            throw new GemingaException(call + ": " + failure, failure);
        } catch (InterruptedException interruption) {
            throw GemingaException.interrupted(interruption);
        }
    }

    @Override
    public void reset() {
        long connected = consumers();
        call("POST", "/geminga/v1/reset");
        long deadline = System.nanoTime() + RECONNECTION.toNanos();
        while (connected > 0 && consumers() < connected) {
            if (System.nanoTime() - deadline > 0) {
                System.err.println("Geminga was reset, and not all of its " + connected + " consumers came back. "
                        + "Close them first, or put their topics in the init file.");
                return;
            }
            try {
                Thread.sleep(10);
            } catch (InterruptedException interruption) {
                throw GemingaException.interrupted(interruption);
            }
        }
    }

    private long consumers() {
        Matcher matcher = CONSUMERS.matcher(call("GET", "/metrics"));
        return matcher.find() ? Long.parseLong(matcher.group(1)) : 0;
    }

    /**
     * Stops the broker and discards its store. A second call does nothing.
     *
     * @throws GemingaException with the broker's log, if it has crashed or does not stop
     */
    @Override
    public void close() {
        process.stop();
    }
}
