package geminga;

import static java.util.concurrent.TimeUnit.HOURS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import org.apache.pulsar.client.admin.LongRunningProcessStatus;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.Schema;
import org.junit.jupiter.api.Test;

/** The index and the broker's timestamp, as the Java client works them out. */
class EntryMetadataTest extends BrokerTest {
    @Override
    List<String> settings() {
        String classes = "org.apache.pulsar.common.intercept.Append";
        return List.of("exposingBrokerEntryMetadataToClientEnabled=true", "brokerEntryMetadataInterceptors="
                + classes + "IndexMetadataInterceptor," + classes + "BrokerTimestampMetadataInterceptor");
    }

    static List<String> indexes(List<Message<String>> messages) {
        return messages.stream().map(message -> message.getIndex().orElseThrow().toString()).toList();
    }

    @Test
    void indexesRunOnOverBatchesAndAKill() throws Exception {
        long start = System.currentTimeMillis();
        publish(7, 3);
        killAndRestart();
        var last = publish(2, 1).get(1);

        var messages = receive(consumer().subscribe(), 9);
        assertEquals(numbers(0, 9), indexes(messages));
        long stamp = messages.get(8).getBrokerPublishTime().orElseThrow();
        assertTrue(start <= stamp && stamp <= System.currentTimeMillis());
        var examined = admin.topics().examineMessage(TOPIC, "latest", 1);
        assertEquals(8, examined.getIndex().orElseThrow());
        assertEquals(stamp, examined.getBrokerPublishTime().orElseThrow());
        assertEquals(last, admin.topics().getMessageIdByIndex(TOPIC, 8));
    }

    @Test
    void whatCompactionKeepsOfABatchKeepsItsIndex() throws Exception {
        var producer = client.newProducer(Schema.STRING).topic(TOPIC).batchingMaxMessages(4)
                .batchingMaxPublishDelay(1, HOURS).create();
        String keys = "aaaabaca";
        numbers(0, 8).forEach(n -> producer.newMessage().key("" + keys.charAt(Integer.parseInt(n))).value(n).sendAsync());
        producer.flush();
        admin.topics().triggerCompaction(TOPIC);
        eventually(() -> admin.topics().compactionStatus(TOPIC).status == LongRunningProcessStatus.Status.SUCCESS);

        var messages = receive(consumer().readCompacted(true).subscribe(), 3);
        assertEquals(List.of("4", "6", "7"), values(messages));
        assertEquals(values(messages), indexes(messages));
    }
}
