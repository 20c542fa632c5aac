package geminga;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.MessageIdAdv;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionType;
import org.apache.pulsar.client.api.transaction.Transaction;
import org.apache.pulsar.common.stats.PositionInPendingAckStats;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class TransactionTest extends BrokerTest {
    static final String OUT = "persistent://public/default/out";

    @BeforeEach
    void enableTransactions() throws Exception {
        admin.transactions().scaleTransactionCoordinators(2);
        client.close();
        client = PulsarClient.builder().serviceUrl(serviceUrl).enableTransaction(true).build();
    }

    Transaction begin(int seconds) throws Exception {
        return client.newTransaction().withTransactionTimeout(seconds, SECONDS).build().get();
    }

    Producer<String> producer(String topic) throws Exception {
        return client.newProducer(Schema.STRING).topic(topic).sendTimeout(0, SECONDS).create();
    }

    @Test
    void consumeTransformProduceIsExactAcrossAbortsAndAKill() throws Exception {
        admin.topics().createPartitionedTopic(OUT, 3);
        var input = consumer().subscriptionType(SubscriptionType.Shared).subscribe();
        var output = client.newConsumer(Schema.STRING).topic(OUT).subscriptionName("results").subscribe();
        var producer = producer(OUT);
        publish(20, 10);

        Transaction aborted = begin(60);
        for (var message : receive(input, 20)) {
            producer.newMessage(aborted).value("never").send();
            input.acknowledgeAsync(message.getMessageId(), aborted).get();
        }
        aborted.abort().get();

        Transaction committed = begin(60);
        for (var message : receive(input, 20)) {
            producer.newMessage(committed).value(message.getValue()).send();
            input.acknowledgeAsync(message.getMessageId(), committed).get();
        }
        assertNull(output.receive(300, MILLISECONDS));
        killAndRestart();
        committed.commit().get();

        assertEquals(Set.copyOf(numbers(0, 20)), Set.copyOf(values(receive(output, 20))));
        assertNull(output.receive(300, MILLISECONDS));
        assertNull(input.receive(300, MILLISECONDS));
        assertEquals(0, admin.topics().getStats(TOPIC).getSubscriptions().get("s").getMsgBacklog());
    }

    @Test
    void aTimeoutAbortsAndReadersStopAtTheLastCommittedMessage() throws Exception {
        var producer = producer(TOPIC);
        producer.send("first");
        Transaction txn = begin(1);
        producer.newMessage(txn).value("doomed").send();
        eventually(() -> admin.transactions().getTransactionBufferStats(TOPIC).totalAbortedTransactions == 1);
        assertThrows(ExecutionException.class, () -> txn.commit().get());

        var reader = client.newReader(Schema.STRING).topic(TOPIC).startMessageId(MessageId.earliest).create();
        assertTrue(reader.hasMessageAvailable());
        assertEquals("first", reader.readNext().getValue());
        assertFalse(reader.hasMessageAvailable());
    }

    @Test
    void aSecondClaimConflictsAndOperatorsSeeTheFirst() throws Exception {
        var consumer = consumer().subscribe();
        publish(2, 1);
        var id = (MessageIdAdv) consumer.receive().getMessageId();
        Transaction txn = begin(60);
        consumer.acknowledgeAsync(id, txn).get();
        producer(OUT).newMessage(txn).value("x").send();
        Transaction rival = begin(60);
        var failure = assertThrows(ExecutionException.class, () -> consumer.acknowledgeAsync(id, rival).get());
        assertInstanceOf(PulsarClientException.TransactionConflictException.class, failure.getCause());

        var transactions = admin.transactions();
        var metadata = transactions.getTransactionMetadata(txn.getTxnID());
        assertEquals(Set.of(OUT), metadata.producedPartitions.keySet());
        assertEquals(Set.of("s"), metadata.ackedPartitions.get(TOPIC).keySet());
        assertEquals(2, transactions.listTransactionCoordinators().size());
        assertEquals(2, transactions.getCoordinatorStats().size());
        assertEquals(2, transactions.getSlowTransactions(0, SECONDS).size());
        assertEquals(1, transactions.getCoordinatorInternalStats(0, false).transactionLogStats.managedLedgerInternalStats.numberOfEntries);
        assertEquals(1, transactions.getTransactionBufferStats(OUT).ongoingTxnSize);
        assertEquals(1, transactions.getTransactionBufferInternalStats(OUT, false).singleSnapshotSystemTopicInternalStats.managedLedgerInternalStats.numberOfEntries);
        assertEquals(1, transactions.getPendingAckStats(TOPIC, "s").ongoingTxnSize);
        assertEquals(1, transactions.getPendingAckInternalStats(TOPIC, "s", false).pendingAckLogStats.managedLedgerInternalStats.numberOfEntries);
        assertNull(transactions.getTransactionInPendingAckStats(txn.getTxnID(), TOPIC, "s").cumulativeAckPosition);
        assertEquals(PositionInPendingAckStats.State.PendingAck,
                transactions.getPositionStatsInPendingAck(TOPIC, "s", id.getLedgerId(), id.getEntryId(), null).state);

        transactions.abortTransaction(txn.getTxnID());
        assertTrue(transactions.getTransactionInBufferStats(txn.getTxnID(), OUT).aborted);
        assertEquals(List.of("1", "0"), values(receive(consumer, 2)));
    }

    @Test
    void aCumulativeAcknowledgementTakesEffectAtTheCommit() throws Exception {
        var consumer = consumer().subscribe();
        publish(10, 5);
        Transaction txn = begin(60);
        consumer.acknowledgeCumulativeAsync(receive(consumer, 7).get(6).getMessageId(), txn).get();
        assertEquals(2, admin.topics().getStats(TOPIC).getSubscriptions().get("s").getMsgBacklog());
        txn.commit().get();
        consumer.close();
        assertEquals(numbers(7, 10), values(receive(consumer().subscribe(), 3)));
    }
}
