package geminga;

import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.pulsar.client.admin.LongRunningProcessStatus;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.DeadLetterPolicy;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.RegexSubscriptionMode;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.SubscriptionType;
import org.apache.pulsar.common.policies.data.NonPersistentTopicStats;
import org.apache.pulsar.common.policies.data.RetentionPolicies;
import org.junit.jupiter.api.Test;

/** Compaction, patterns, retry topics and non-persistent topics. */
class TopicFeaturesTest extends BrokerTest {
    void compact() throws Exception {
        admin.topics().triggerCompaction(TOPIC);
        eventually(() -> admin.topics().compactionStatus(TOPIC).status == LongRunningProcessStatus.Status.SUCCESS);
    }

    @Test
    void aTableViewIsBuiltFromWhatCompactionKept() throws Exception {
        admin.namespaces().setRetention("public/default", new RetentionPolicies(0, 0));
        admin.topics().createNonPartitionedTopic(TOPIC);
        compact();
        for (CompressionType compression : CompressionType.values()) {
            try (var producer = client.newProducer(Schema.STRING).topic(TOPIC).compressionType(compression)
                    .batchingMaxPublishDelay(1, HOURS).create()) {
                producer.newMessage().key("last").value(compression.name()).sendAsync();
                producer.newMessage().key(compression.name()).value("old").sendAsync();
                producer.newMessage().key(compression.name()).value("new").sendAsync();
                producer.newMessage().key("gone").value("x").sendAsync();
                producer.newMessage().key("gone").value(null).sendAsync();
                producer.flush();
            }
        }
        compact();
        eventually(() -> admin.topics().getStats(TOPIC).getStorageSize() == 0);
        killAndRestart();

        var view = client.newTableView(Schema.STRING).topic(TOPIC).create();
        assertEquals(Map.of("last", "SNAPPY", "NONE", "new", "LZ4", "new", "ZLIB", "new", "ZSTD", "new", "SNAPPY", "new"),
                view.entrySet().stream().collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue)));
        client.newProducer(Schema.STRING).topic(TOPIC).create().newMessage().key("last").value("live").send();
        eventually(() -> "live".equals(view.get("last")));

        List<String> read = new ArrayList<>();
        var reader = client.newReader(Schema.STRING).topic(TOPIC).readCompacted(true).startMessageId(MessageId.earliest).create();
        while (reader.hasMessageAvailable()) {
            read.add(reader.readNext(20, SECONDS).getValue());
        }
        assertEquals(List.of("new", "new", "new", "new", "SNAPPY", "new", "live"), read);
    }

    @Test
    void aCompactedSubscriptionDrains() throws Exception {
        var producer = client.newProducer(Schema.STRING).topic(TOPIC).batchingMaxPublishDelay(1, HOURS).create();
        numbers(0, 10).forEach(n -> producer.newMessage().key("k" + Integer.parseInt(n) % 3).value(n).sendAsync());
        producer.flush();
        compact();
        for (boolean byIndex : List.of(true, false)) {
            var consumer = consumer().subscriptionName("s" + byIndex).readCompacted(true)
                    .enableBatchIndexAcknowledgment(byIndex).subscribe();
            var messages = receive(consumer, 3);
            assertEquals(numbers(7, 10), values(messages));
            for (var message : messages) {
                consumer.acknowledge(message);
            }
            eventually(() -> admin.topics().getStats(TOPIC).getSubscriptions().get("s" + byIndex).getMsgBacklog() == 0);
        }
    }

    @Test
    void aPatternConsumerIsToldOfNewTopicsAndPartitionsWithoutPolling() throws Exception {
        admin.topics().createPartitionedTopic(TOPIC + "-p", 1);
        var consumer = client.newConsumer(Schema.STRING).topicsPattern(TOPIC + "-.*").subscriptionName("s")
                .patternAutoDiscoveryPeriod(1, HOURS).subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).subscribe();
        admin.topics().updatePartitionedTopic(TOPIC + "-p", 2);
        for (String topic : List.of("other", "t-new", "t-p-partition-1")) {
            client.newProducer(Schema.STRING).topic(topic).create().send(topic);
        }
        assertEquals(Set.of("t-new", "t-p-partition-1"), Set.copyOf(values(receive(consumer, 2))));
        assertNull(consumer.receive(300, MILLISECONDS));
    }

    @Test
    void nonPersistentPartitionsAreFoundByPatternAndCountTheirDrops() throws Exception {
        String topic = "non-persistent://public/default/t";
        admin.topics().createPartitionedTopic(topic, 2);
        var consumer = client.newConsumer(Schema.STRING).topicsPattern("non-persistent://public/default/.*")
                .subscriptionTopicsMode(RegexSubscriptionMode.NonPersistentOnly).subscriptionName("s").subscribe();
        var producer = client.newProducer(Schema.STRING).topic(topic).enableBatching(false).create();
        String first = topic + "-partition-0";
        client.newConsumer(Schema.STRING).topic(first).subscriptionName("slow").receiverQueueSize(1).subscribe();
        eventually(() -> admin.topics().getPartitionedStats(topic, false).getSubscriptions().get("s")
                .getConsumers().stream().allMatch(stats -> stats.getAvailablePermits() > 0));
        for (String number : numbers(0, 10)) {
            producer.send(number);
        }
        assertEquals(Set.copyOf(numbers(0, 10)), Set.copyOf(values(receive(consumer, 10))));
        var stats = (NonPersistentTopicStats) admin.topics().getStats(first);
        assertTrue(stats.getSubscriptions().get("slow").getMsgDropRate() > 0);
        assertFalse(stats.getSubscriptions().get("s").getMsgDropRate() > 0);
        assertEquals(2, admin.topics().getList("public/default").size());
    }

    @Test
    void aMessageGoesRoundTheRetryTopicAndThenToTheDeadLetters() throws Exception {
        var consumer = consumer().subscriptionType(SubscriptionType.Shared).enableRetry(true)
                .deadLetterPolicy(DeadLetterPolicy.builder().maxRedeliverCount(2).initialSubscriptionName("morgue").build())
                .subscribe();
        publish(1, 1);
        for (int round = 0; round < 3; round++) {
            consumer.reconsumeLater(receive(consumer, 1).get(0), 100, MILLISECONDS);
        }
        var morgue = client.newConsumer(Schema.STRING).topic(TOPIC + "-s-DLQ").subscriptionName("morgue").subscribe();
        assertEquals(List.of("0"), values(receive(morgue, 1)));
    }
}
