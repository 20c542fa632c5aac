package geminga;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.transaction.Transaction;
import org.apache.pulsar.client.api.transaction.TransactionCoordinatorClientException;
import org.junit.jupiter.api.Test;

/** The clock and faults, as the Java client meets them. */
class ControlsTest extends BrokerTest {
    /** Takes single quotes for double ones. */
    private void post(String path, String body) throws Exception {
        HttpResponse<String> response = HttpClient.newHttpClient().send(
                HttpRequest.newBuilder(URI.create(admin.getServiceUrl() + "/geminga/v1/" + path))
                        .version(HttpClient.Version.HTTP_1_1)
                        .POST(HttpRequest.BodyPublishers.ofString(body.replace('\'', '"'))).build(),
                HttpResponse.BodyHandlers.ofString());
        assertEquals(200, response.statusCode(), response.body());
    }

    private Producer<String> producer() throws Exception {
        return client.newProducer(Schema.STRING).topic(TOPIC).create();
    }

    private void expectStored(List<String> expected) throws Exception {
        publish(1, 1);
        List<String> stored = values(receive(consumer().subscribe(), expected.size() + 1));
        assertEquals(expected, stored.subList(0, expected.size()));
        assertEquals("0", stored.get(expected.size()));
    }

    @Test
    void aFailedSendThrowsItsError() throws Exception {
        Producer<String> producer = producer();
        post("faults", "{'kind':'fail_send','count':1}");
        assertThrows(PulsarClientException.NotAllowedException.class, () -> producer.send("refused"));
        producer.send("taken");
        post("faults", "{'kind':'fail_send','count':1,'error':'TopicTerminatedError'}");
        assertThrows(PulsarClientException.TopicTerminatedException.class, () -> producer.send("late"));
        expectStored(List.of("taken"));
    }

    @Test
    void aPassingErrorIsRetriedInOrder() throws Exception {
        post("faults", "{'kind':'fail_send','after':2,'count':1,'error':'PersistenceError'}");
        publish(20, 2);
        expectStored(numbers(0, 20));
    }

    @Test
    void aLostReceiptDoublesAMessageUntilDeduplicationIsOn() throws Exception {
        Producer<String> producer = producer();
        post("faults", "{'kind':'lose_receipt','count':1}");
        producer.send("twice");
        admin.namespaces().setDeduplicationStatus("public/default", true);
        post("faults", "{'kind':'lose_receipt','count':1}");
        producer.send("once");
        expectStored(List.of("twice", "twice", "once"));
    }

    @Test
    void latencyTimesASendOut() throws Exception {
        Producer<String> producer = client.newProducer(Schema.STRING).topic(TOPIC)
                .sendTimeout(200, TimeUnit.MILLISECONDS).create();
        post("faults", "{'kind':'delay_send','millis':1500}");
        assertThrows(PulsarClientException.TimeoutException.class, () -> producer.send("slow"));
    }

    @Test
    void aBatchComesTwiceAndAgainAfterADrop() throws Exception {
        Consumer<String> consumer = consumer().subscribe();
        post("faults", "{'kind':'deliver_twice','count':1}");
        publish(2, 2);
        assertEquals(List.of("0", "1", "0", "1"), values(receive(consumer, 4)));
        post("faults", "{'kind':'drop_connections'}");
        assertEquals(List.of("0", "1"), values(receive(consumer, 2)));
    }

    @Test
    void lookupsAndAdminCallsFail() throws Exception {
        post("faults", "{'kind':'fail_lookup','count':1}");
        producer().close();
        post("faults", "{'kind':'fail_lookup','count':1,'error':'AuthorizationError'}");
        assertThrows(PulsarClientException.AuthorizationException.class, this::producer);
        post("faults", "{'kind':'fail_admin','count':1,'status':409}");
        assertThrows(PulsarAdminException.ConflictException.class, () -> admin.topics().delete(TOPIC));
        admin.topics().delete(TOPIC);
    }

    @Test
    void aJumpTimesATransactionOut() throws Exception {
        try (PulsarClient own = PulsarClient.builder().serviceUrl(serviceUrl).enableTransaction(true).build()) {
            Consumer<String> consumer = consumer().subscribe();
            Producer<String> producer = own.newProducer(Schema.STRING).topic(TOPIC).create();
            Transaction txn = own.newTransaction().withTransactionTimeout(1, TimeUnit.HOURS).build().get();
            producer.newMessage(txn).value("doomed").send();
            producer.send("behind");
            assertNull(consumer.receive(200, TimeUnit.MILLISECONDS));
            post("clock/advance", "{'seconds':3600}");
            assertEquals(List.of("behind"), values(receive(consumer, 1)));
            assertInstanceOf(TransactionCoordinatorClientException.TransactionNotFoundException.class,
                    assertThrows(ExecutionException.class, () -> txn.commit().get()).getCause());
        }
    }
}
