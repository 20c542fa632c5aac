package example;

import static org.junit.jupiter.api.Assertions.assertEquals;

import geminga.junit.GemingaExtension;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Reader;
import org.apache.pulsar.client.api.Schema;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class OrdersTest {
    @RegisterExtension
    final GemingaExtension geminga = new GemingaExtension("""
            topics:
              orders:
                policies: {retention: {time: 7d}}
            """);

    private PulsarClient client;
    private Producer<String> producer;

    @BeforeEach
    void connect() throws Exception {
        client = PulsarClient.builder().serviceUrl(geminga.serviceUrl()).build();
        producer = client.newProducer(Schema.STRING).topic("orders").create();
    }

    @AfterEach
    void disconnect() throws Exception {
        client.close();
    }

    private List<String> stored() throws Exception {
        List<String> texts = new ArrayList<>();
        try (Reader<String> reader = client.newReader(Schema.STRING)
                .topic("orders")
                .startMessageId(MessageId.earliest)
                .create()) {
            while (reader.hasMessageAvailable()) {
                texts.add(reader.readNext().getValue());
            }
        }
        return texts;
    }

    @Test
    void anOrderIsKeptForAWeek() throws Exception {
        long started = System.nanoTime();
        producer.send("order 1");

        geminga.advance(Duration.ofDays(6).plusHours(23));
        assertEquals(List.of("order 1"), stored());
        geminga.advance(Duration.ofHours(2));
        assertEquals(List.of(), stored());

        System.out.printf("A week of retention took %.3f s%n", (System.nanoTime() - started) / 1e9);
    }

    @Test
    void aLostReceiptDoublesAnOrderUntilDeduplicationIsOn() throws Exception {
        String loseOneReceipt = """
                {"kind": "lose_receipt", "topic": "orders", "count": 1}""";
        geminga.fault(loseOneReceipt);
        producer.send("order 1");
        assertEquals(List.of("order 1", "order 1"), stored());

        geminga.call("POST", "/admin/v2/namespaces/public/default/deduplication", "true");
        geminga.fault(loseOneReceipt);
        producer.send("order 2");
        assertEquals(List.of("order 1", "order 1", "order 2"), stored());
    }

    @Test
    void aProducerCarriesOnAfterAReset() throws Exception {
        producer.send("order 1");
        geminga.reset();
        producer.send("order 2");
        assertEquals(List.of("order 2"), stored());
    }
}
