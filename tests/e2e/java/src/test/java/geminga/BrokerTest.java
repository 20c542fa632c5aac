package geminga;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.pulsar.client.admin.PulsarAdmin;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.ConsumerBuilder;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Gives each test a broker of its own, with a client and an admin client. */
abstract class BrokerTest {
    static final String TOPIC = "persistent://public/default/t";

    @TempDir Path folder;
    String serviceUrl;
    PulsarClient client;
    PulsarAdmin admin;
    private Process broker;

    /** More settings for the broker, each as key=value. */
    List<String> settings() {
        return List.of();
    }

    private JsonNode start(int port, int webPort) throws Exception {
        Path ready = folder.resolve("ready.json");
        Files.deleteIfExists(ready);
        List<String> command = new ArrayList<>(List.of(System.getenv("GEMINGA"), "serve", "--test-controls",
                "--data-dir", folder.resolve("data").toString(), "--ready-file", ready.toString(),
                "--set", "brokerServicePort=" + port, "--set", "webServicePort=" + webPort));
        settings().forEach(setting -> command.addAll(List.of("--set", setting)));
        broker = new ProcessBuilder(command).redirectError(folder.resolve("log").toFile()).start();
        eventually(() -> Files.exists(ready));
        return new ObjectMapper().readTree(ready.toFile());
    }

    @BeforeEach
    void startBroker() throws Exception {
        JsonNode urls = start(0, 0);
        serviceUrl = urls.get("brokerServiceUrl").asText();
        client = PulsarClient.builder().serviceUrl(serviceUrl).build();
        admin = PulsarAdmin.builder().serviceHttpUrl(urls.get("webServiceUrl").asText()).build();
    }

    @AfterEach
    void stopBroker() throws Exception {
        client.close();
        admin.close();
        broker.destroy();
        assertEquals(0, broker.waitFor(), Files.readString(folder.resolve("log")));
    }

    void killAndRestart() throws Exception {
        JsonNode urls = new ObjectMapper().readTree(folder.resolve("ready.json").toFile());
        broker.destroyForcibly().waitFor();
        start(URI.create(urls.get("brokerServiceUrl").asText()).getPort(),
                URI.create(urls.get("webServiceUrl").asText()).getPort());
    }

    static void eventually(Callable<Boolean> condition) throws Exception {
        for (int tries = 0; !condition.call(); tries++) {
            assertTrue(tries < 3000, "The condition never came true");
            Thread.sleep(10);
        }
    }

    ConsumerBuilder<String> consumer() {
        return client.newConsumer(Schema.STRING).topic(TOPIC).subscriptionName("s")
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest);
    }

    /** Publishes "0", "1" and so on, in batches of exactly {@code batchSize}. */
    List<MessageId> publish(int count, int batchSize) throws Exception {
        try (Producer<String> producer = client.newProducer(Schema.STRING).topic(TOPIC)
                .enableBatching(batchSize > 1).batchingMaxMessages(batchSize)
                .batchingMaxPublishDelay(1, TimeUnit.HOURS).create()) {
            var sends = numbers(0, count).stream().map(producer::sendAsync).toList();
            producer.flush();
            return sends.stream().map(send -> send.join()).toList();
        }
    }

    static List<Message<String>> receive(Consumer<String> consumer, int count) throws Exception {
        List<Message<String>> messages = new ArrayList<>();
        while (messages.size() < count) {
            Message<String> message = consumer.receive(20, TimeUnit.SECONDS);
            assertNotNull(message, "Only these came: " + values(messages));
            messages.add(message);
        }
        return messages;
    }

    static List<String> values(List<Message<String>> messages) {
        return messages.stream().map(Message::getValue).toList();
    }

    static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(Integer::toString).toList();
    }
}
