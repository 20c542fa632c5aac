package geminga;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletionException;
import org.apache.pulsar.client.admin.LongRunningProcessStatus.Status;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.ProducerBuilder;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Reader;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionType;
import org.apache.pulsar.client.api.transaction.Transaction;
import org.apache.pulsar.common.policies.data.PublishRate;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Features that are used together. */
class CombinationTest extends BrokerTest {
    @BeforeEach
    void enableTransactions() throws Exception {
        client.close();
        client = PulsarClient.builder().serviceUrl(serviceUrl).enableTransaction(true).build();
    }

    Transaction begin() throws Exception {
        return client.newTransaction().withTransactionTimeout(60, SECONDS).build().get();
    }

    ProducerBuilder<String> producer() {
        return client.newProducer(Schema.STRING).topic(TOPIC).sendTimeout(0, SECONDS);
    }

    void compact() throws Exception {
        admin.topics().triggerCompaction(TOPIC);
        eventually(() -> admin.topics().compactionStatus(TOPIC).status == Status.SUCCESS);
    }

    static List<String> rest(Reader<String> reader) throws Exception {
        List<String> values = new ArrayList<>();
        while (reader.hasMessageAvailable()) {
            var message = reader.readNext(10, SECONDS);
            assertNotNull(message, "One more was promised after " + values);
            values.add(message.getValue());
        }
        return values;
    }

    @Test
    void delayedChunksInTransactionsArriveOnceAcrossAnUnloadAndAKill() throws Exception {
        admin.namespaces().setDeduplicationStatus("public/default", true);
        admin.topics().createPartitionedTopic(TOPIC, 2);
        var types = List.of(SubscriptionType.Shared, SubscriptionType.Key_Shared, SubscriptionType.Failover);
        var producer = producer().enableBatching(false).enableChunking(true).chunkMaxMessageSize(1000).create();
        List<String> texts = numbers(0, 6).stream().map(number -> number.repeat(3500)).toList();
        for (var type : types) {
            admin.topics().createSubscription(TOPIC, type.name(), MessageId.earliest);
        }
        Transaction doomed = begin();
        Transaction kept = begin();
        for (String text : texts) {
            producer.newMessage(doomed).key(text.substring(0, 1)).value("x".repeat(3500)).send();
            producer.newMessage(kept).key(text.substring(0, 1)).value(text).deliverAfter(200, MILLISECONDS).send();
            if (text.startsWith("2")) {
                admin.topics().unload(TOPIC);
            }
        }
        killAndRestart();
        doomed.abort().get();
        kept.commit().get();

        for (var type : types) {
            var consumer = consumer().subscriptionName(type.name()).subscriptionType(type).subscribe();
            for (boolean commit : List.of(false, true)) {
                Transaction txn = begin();
                var messages = receive(consumer, texts.size());
                assertTrue(texts.equals(values(messages).stream().sorted().toList()), type.name());
                for (var message : messages) {
                    consumer.acknowledgeAsync(message.getMessageId(), txn).get();
                }
                (commit ? txn.commit() : txn.abort()).get();
            }
            assertNull(consumer.receive(100, MILLISECONDS));
            var stats = admin.topics().getPartitionedStats(TOPIC, false).getSubscriptions().get(type.name());
            assertEquals(0, stats.getMsgBacklog(), type.name());
            assertEquals(0, stats.getUnackedMessages(), type.name());
        }
    }

    @Test
    void aPublishRateStoresEachSendOnceAroundARefusalAndBeforeAClose() throws Exception {
        var consumer = consumer().subscribe();
        admin.topicPolicies().setPublishRate(TOPIC, new PublishRate(4, -1));
        admin.topicPolicies().setMaxMessageSize(TOPIC, 1000);
        var producer = producer().enableBatching(false).create();
        var sends = numbers(0, 10).stream()
                .map(number -> producer.sendAsync(number.equals("6") ? "x".repeat(2000) : number)).toList();
        producer.close();
        assertThrows(CompletionException.class, sends.get(6)::join);
        assertNotNull(sends.get(9).join());
        assertEquals(List.of("0", "1", "2", "3", "4", "5", "7", "8", "9"), values(receive(consumer, 9)));
        assertNull(consumer.receive(100, MILLISECONDS));
    }

    @Test
    void tableViewsAgreeWhileTransactionsAndCompactionsGoOn() throws Exception {
        var producer = producer().compressionType(CompressionType.ZSTD).create();
        compact();
        var live = client.newTableView(Schema.STRING).topic(TOPIC).create();
        Map<String, String> expected = new HashMap<>();
        var random = new Random(1);
        for (int round = 0; round < 12; round++) {
            Transaction txn = begin();
            var changed = new HashMap<>(expected);
            for (int i = 0; i < 20; i++) {
                String key = "k" + random.nextInt(30);
                String value = random.nextInt(4) == 0 ? null : round + "." + i;
                changed.compute(key, (k, old) -> value);
                producer.newMessage(txn).key(key).value(value).sendAsync();
            }
            producer.flush();
            compact();
            admin.topics().trimTopic(TOPIC);
            (round % 3 == 2 ? txn.abort() : txn.commit()).get();
            expected = round % 3 == 2 ? expected : changed;
            live.refreshAsync().get(20, SECONDS);
            if (round == 6) {
                killAndRestart();
            }
            try (var fresh = client.newTableView(Schema.STRING).topic(TOPIC).createAsync().get(20, SECONDS)) {
                for (var view : List.of(live, fresh)) {
                    Map<String, String> found = new HashMap<>();
                    view.forEach(found::put);
                    assertEquals(expected, found, "round " + round);
                }
            }
        }
    }

    @Test
    void aCompactedReaderSeeksAmongBatchesThatHaveBeenTrimmed() throws Exception {
        var producer = producer().batchingMaxMessages(4).batchingMaxPublishDelay(1, SECONDS).create();
        compact();
        String keys = "abca" + "defd" + "gghh";
        var sends = numbers(0, 12).stream().map(number -> producer.newMessage()
                .key("" + keys.charAt(Integer.parseInt(number))).value(number).sendAsync()).toList();
        producer.flush();
        compact();
        admin.topics().trimTopic(TOPIC);
        List<String> all = List.of("1", "2", "3", "5", "6", "7", "9", "11");

        var builder = client.newReader(Schema.STRING).topic(TOPIC).readCompacted(true);
        var reader = builder.clone().startMessageId(MessageId.earliest).create();
        assertEquals(all, rest(reader));
        reader.seek(MessageId.earliest);
        assertEquals(all, rest(reader));
        reader.seek(1);
        assertEquals(all, rest(reader));
        reader.seek(sends.get(5).join());
        assertEquals(all.subList(4, 8), rest(reader));
        reader.seek(MessageId.latest);
        assertFalse(reader.hasMessageAvailable());
        assertEquals(List.of("11"),
                rest(builder.clone().startMessageId(MessageId.latest).startMessageIdInclusive().create()));
    }
}
