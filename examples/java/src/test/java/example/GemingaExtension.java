package example;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Gives each test a private Geminga. It needs only JUnit 5 and Java 17, and runs the program that
 * the variable GEMINGA names, or else {@code geminga} on the PATH.
 *
 * <pre>
 * &#64;RegisterExtension
 * final GemingaExtension geminga = new GemingaExtension("topics: [orders]");
 * </pre>
 */
public final class GemingaExtension implements BeforeEachCallback, AfterEachCallback {
    private static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final HttpClient HTTP = HttpClient.newHttpClient();

    private final String init;
    private Path folder;
    private Process broker;
    private String serviceUrl;
    private String adminUrl;

    /** Takes the text of an init file, which may be empty. */
    public GemingaExtension(String init) {
        this.init = init;
    }

    public String serviceUrl() {
        return serviceUrl;
    }

    public String adminUrl() {
        return adminUrl;
    }

    /** Calls the admin API, and returns the body of its reply. A refusal fails the test. */
    public String call(String method, String path, String json) throws IOException, InterruptedException {
        HttpRequest request = HttpRequest.newBuilder(URI.create(adminUrl + path))
                .method(method, HttpRequest.BodyPublishers.ofString(json))
                .header("Content-Type", "application/json")
                .timeout(PATIENCE)
                .build();
        HttpResponse<String> reply = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
        if (reply.statusCode() / 100 != 2) {
            throw new AssertionError(method + " " + path + ": " + reply.statusCode() + " " + reply.body());
        }
        return reply.body();
    }

    /** Moves the broker's clock. All that falls due has happened when this returns. */
    public void advance(Duration duration) throws IOException, InterruptedException {
        call("POST", "/geminga/v1/clock/advance", "{\"seconds\": " + duration.toMillis() / 1000.0 + "}");
    }

    public void fault(String json) throws IOException, InterruptedException {
        call("POST", "/geminga/v1/faults", json);
    }

    /** Returns the broker to its start, and drops its clients' connections. */
    public void reset() throws IOException, InterruptedException {
        call("POST", "/geminga/v1/reset", "");
    }

    @Override
    public void beforeEach(ExtensionContext context) throws IOException, InterruptedException {
        folder = Files.createTempDirectory("geminga");
        Path ready = folder.resolve("ready.json");
        broker = new ProcessBuilder(
                        System.getenv().getOrDefault("GEMINGA", "geminga"),
                        "serve",
                        "--ephemeral",
                        "--test-controls",
                        "--init=" + Files.writeString(folder.resolve("init.yaml"), init),
                        "--ready-file=" + ready,
                        "--set=brokerServicePort=0",
                        "--set=webServicePort=0")
                .redirectErrorStream(true)
                .redirectOutput(folder.resolve("log").toFile())
                .start();

        Instant deadline = Instant.now().plus(PATIENCE);
        while (!Files.exists(ready)) {
            if (broker.waitFor(2, TimeUnit.MILLISECONDS) || Instant.now().isAfter(deadline)) {
                throw new AssertionError("Geminga did not start:\n" + log());
            }
        }
        String urls = Files.readString(ready);
        serviceUrl = field(urls, "brokerServiceUrl");
        adminUrl = field(urls, "webServiceUrl");
    }

    @Override
    public void afterEach(ExtensionContext context) throws IOException, InterruptedException {
        try {
            if (broker != null) {
                broker.destroy();
                if (!broker.waitFor(PATIENCE.toSeconds(), TimeUnit.SECONDS) || broker.exitValue() != 0) {
                    broker.destroyForcibly();
                    throw new AssertionError("Geminga failed:\n" + log());
                }
            }
        } finally {
            for (String name : new String[] {"init.yaml", "ready.json", "log"}) {
                Files.deleteIfExists(folder.resolve(name));
            }
            Files.delete(folder);
        }
    }

    private String log() throws IOException {
        return Files.readString(folder.resolve("log"));
    }

    private static String field(String json, String name) {
        Matcher matcher = Pattern.compile("\"" + name + "\":\"([^\"]*)\"").matcher(json);
        if (!matcher.find()) {
            throw new AssertionError("The ready file has no " + name + ": " + json);
        }
        return matcher.group(1);
    }
}
