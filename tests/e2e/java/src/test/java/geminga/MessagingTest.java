package geminga;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.DeadLetterPolicy;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.Reader;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.SubscriptionMode;
import org.apache.pulsar.client.api.SubscriptionType;
import org.apache.pulsar.common.policies.data.BacklogQuota;
import org.junit.jupiter.api.Test;

class MessagingTest extends BrokerTest {
    @Test
    void batchIndexAcksWithReceiptsSurviveKillNine() throws Exception {
        publish(10, 5);
        Consumer<String> consumer = consumer().subscriptionType(SubscriptionType.Shared)
                .enableBatchIndexAcknowledgment(true).isAckReceiptEnabled(true)
                .acknowledgmentGroupTime(0, TimeUnit.SECONDS).subscribe();
        for (Message<String> message : receive(consumer, 10)) {
            if (Integer.parseInt(message.getValue()) % 3 != 0) {
                consumer.acknowledge(message);
            }
        }
        killAndRestart();
        assertEquals(List.of("0", "3", "6", "9"), values(receive(consumer, 4)));
        assertNull(consumer.receive(300, TimeUnit.MILLISECONDS));
    }

    @Test
    void anExclusiveConsumerGetsItsRedeliveryUnderTheNewEpoch() throws Exception {
        publish(3, 1);
        Consumer<String> consumer = consumer().subscribe();
        for (int round = 0; round < 3; round++) {
            assertEquals(numbers(0, 3), values(receive(consumer, 3)));
            consumer.redeliverUnacknowledgedMessages();
        }
    }

    @Test
    void aSeekLandsInsideABatch() throws Exception {
        publish(10, 5);
        Consumer<String> consumer = consumer().startMessageIdInclusive().subscribe();
        List<Message<String>> messages = receive(consumer, 10);
        consumer.acknowledgeCumulative(messages.get(9));
        consumer.seek(messages.get(7).getMessageId());
        assertEquals(numbers(7, 10), values(receive(consumer, 3)));
        assertEquals(messages.get(9).getMessageId(), consumer.getLastMessageIds().get(0));
    }

    private static List<String> readAll(Reader<String> reader) throws Exception {
        List<String> values = new ArrayList<>();
        while (reader.hasMessageAvailable()) {
            values.add(reader.readNext(20, TimeUnit.SECONDS).getValue());
        }
        return values;
    }

    @Test
    void readersKnowWhereTheTopicEnds() throws Exception {
        var readers = client.newReader(Schema.STRING).topic(TOPIC);
        Reader<String> reader = readers.clone().startMessageId(MessageId.earliest).create();
        assertFalse(reader.hasMessageAvailable());
        List<MessageId> ids = publish(10, 5);
        assertEquals(numbers(0, 10), readAll(reader));
        assertEquals(numbers(3, 10), readAll(readers.clone().startMessageId(ids.get(2)).create()));
        assertEquals(List.of(), readAll(readers.clone().startMessageId(MessageId.latest).create()));
        assertEquals(List.of("9"), readAll(
                readers.clone().startMessageId(MessageId.latest).startMessageIdInclusive().create()));
        assertEquals(numbers(0, 10), readAll(
                readers.clone().startMessageFromRollbackDuration(1, TimeUnit.HOURS).create()));

        reader.seek(System.currentTimeMillis() + 60_000);
        assertFalse(reader.hasMessageAvailable());
        reader.seek(0);
        assertEquals(numbers(0, 10), readAll(reader));
    }

    @Test
    void aNonDurableConsumerStartsWhereItSays() throws Exception {
        publish(2, 1);
        var consumers = consumer().subscriptionMode(SubscriptionMode.NonDurable);
        assertEquals(numbers(0, 2), values(receive(consumers.clone().subscribe(), 2)));
        assertNull(consumers.subscriptionName("late")
                .subscriptionInitialPosition(SubscriptionInitialPosition.Latest).subscribe()
                .receive(300, TimeUnit.MILLISECONDS));
    }

    @Test
    void keySharedKeepsEachKeyInOrderWhileConsumersJoin() throws Exception {
        Map<String, List<Integer>> seen = new ConcurrentHashMap<>();
        Map<String, Boolean> served = new ConcurrentHashMap<>();
        Producer<String> producer = client.newProducer(Schema.STRING).topic(TOPIC)
                .enableBatching(false).blockIfQueueFull(true).create();
        for (int number = 0; number < 4000; number++) {
            if (number % 1000 == 0) {
                consumer().subscriptionType(SubscriptionType.Key_Shared).receiverQueueSize(20)
                        .messageListener((consumer, message) -> {
                            seen.computeIfAbsent(message.getKey(), key -> new CopyOnWriteArrayList<>())
                                    .add(Integer.parseInt(message.getValue()));
                            served.put(consumer.getConsumerName(), true);
                            consumer.acknowledgeAsync(message);
                        }).subscribe();
            }
            producer.newMessage().key("key" + number % 50).value("" + number).sendAsync();
        }
        eventually(() -> seen.values().stream().mapToInt(List::size).sum() == 4000);
        seen.values().forEach(list -> assertEquals(list.stream().sorted().distinct().toList(), list));
        assertEquals(4, served.size());
    }

    @Test
    void redeliveryCountsLeadToTheDeadLetterTopic() throws Exception {
        publish(1, 1);
        consumer().subscriptionType(SubscriptionType.Shared)
                .negativeAckRedeliveryDelay(100, TimeUnit.MILLISECONDS)
                .deadLetterPolicy(DeadLetterPolicy.builder().maxRedeliverCount(2)
                        .deadLetterTopic("dead").initialSubscriptionName("audit").build())
                .messageListener(Consumer::negativeAcknowledge).subscribe();
        eventually(() -> admin.topics().getStats(TOPIC).getSubscriptions().get("s").getMsgBacklog() == 0);
        assertEquals(1, admin.topics().getStats("dead").getSubscriptions().get("audit").getMsgBacklog());
    }

    @Test
    void aConsumerLearnsThatATerminatedTopicHasEnded() throws Exception {
        List<MessageId> ids = publish(2, 1);
        Consumer<String> consumer = consumer().subscribe();
        assertEquals(ids.get(1), admin.topics().terminateTopic(TOPIC));
        List<Message<String>> messages = receive(consumer, 2);
        assertFalse(consumer.hasReachedEndOfTopic());
        consumer.acknowledgeCumulative(messages.get(1));
        eventually(consumer::hasReachedEndOfTopic);
    }

    @Test
    void aBatchOverTheTopicsLimitFailsAloneAndARepeatedOneIsDropped() throws Exception {
        admin.topics().createNonPartitionedTopic(TOPIC);
        admin.topicPolicies().setMaxMessageSize(TOPIC, 500);
        admin.topicPolicies().setDeduplicationStatus(TOPIC, true);
        var producers = client.newProducer(Schema.STRING).topic(TOPIC).producerName("p")
                .batchingMaxMessages(3).batchingMaxPublishDelay(1, TimeUnit.HOURS);
        for (int attempt = 0; attempt < 2; attempt++) {
            try (Producer<String> producer = producers.create()) {
                assertEquals(attempt == 0 ? -1 : 2, producer.getLastSequenceId());
                for (int id = 0; id < 3; id++) {
                    producer.newMessage().sequenceId(id).value("" + id).sendAsync();
                }
                producer.flush();
            }
        }
        Producer<String> producer = producers.create();
        var large = numbers(0, 3).stream().map(text -> producer.sendAsync(text.repeat(300))).toList();
        assertEquals(PulsarClientException.NotAllowedException.class,
                large.get(0).handle((id, failure) -> failure.getClass()).get());
        producer.send("3");
        assertEquals(numbers(0, 4), values(receive(consumer().subscribe(), 4)));
    }

    private void limitBacklog(BacklogQuota.RetentionPolicy action) throws Exception {
        admin.namespaces().setBacklogQuota("public/default",
                BacklogQuota.builder().limitSize(1000).retentionPolicy(action).build());
    }

    @Test
    void aHeldProducerLosesAndReordersNothing() throws Exception {
        limitBacklog(BacklogQuota.RetentionPolicy.producer_request_hold);
        Consumer<String> consumer = consumer().subscribe();
        Producer<String> producer = client.newProducer(Schema.STRING).topic(TOPIC)
                .enableBatching(false).sendTimeout(0, TimeUnit.SECONDS).create();
        var sends = numbers(0, 200).stream().map(producer::sendAsync).toList();
        eventually(() -> !producer.isConnected());
        assertFalse(sends.get(199).isDone());
        for (String expected : numbers(0, 200)) {
            Message<String> message = receive(consumer, 1).get(0);
            assertEquals(expected, message.getValue());
            consumer.acknowledge(message);
        }
        assertTrue(sends.get(199).get().compareTo(sends.get(198).get()) > 0);
    }

    @Test
    void anExceptionQuotaFailsTheSend() throws Exception {
        limitBacklog(BacklogQuota.RetentionPolicy.producer_exception);
        consumer().subscribe();
        Producer<byte[]> producer = client.newProducer().topic(TOPIC).create();
        producer.send(new byte[1000]);
        assertThrows(PulsarClientException.ProducerBlockedQuotaExceededException.class,
                () -> producer.send(new byte[1]));
    }

    @Test
    void aMessageJustOverTheLimitIsChunked() throws Exception {
        var consumer = consumer().subscribe();
        String text = "x".repeat(5 * 1024 * 1024 + 1);
        client.newProducer(Schema.STRING).topic(TOPIC).enableBatching(false).enableChunking(true).create().send(text);
        assertEquals(text.length(), receive(consumer, 1).get(0).getValue().length());
    }
}
