package e2e

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
	"github.com/stretchr/testify/require"
)

func topicName(t *testing.T) utils.TopicName {
	name, err := utils.GetTopicName(topic)
	require.NoError(t, err)
	return *name
}

func TestBatchIndexAcksHaveReceiptsAndLast(t *testing.T) {
	b := start(t)
	b.publish(10, 5)
	options := pulsar.ConsumerOptions{Type: pulsar.Shared, EnableBatchIndexAcknowledgment: true, AckWithResponse: true}
	consumer := b.subscribe(options)
	for index, message := range b.receive(consumer, 10) {
		if index%4 != 0 {
			require.NoError(t, consumer.Ack(message))
		}
	}
	consumer.Close()
	require.Equal(t, []string{"0", "4", "8"}, texts(b.receive(b.subscribe(options), 3)))
}

func TestNegativeAcksAreCounted(t *testing.T) {
	b := start(t)
	b.publish(1, 1)
	consumer := b.subscribe(pulsar.ConsumerOptions{Type: pulsar.Shared, NackRedeliveryDelay: 50 * time.Millisecond})
	for count := range uint32(3) {
		message := b.receive(consumer, 1)[0]
		require.Equal(t, count, message.RedeliveryCount())
		consumer.Nack(message)
	}
}

func TestKeySharedDividesTheKeys(t *testing.T) {
	b := start(t)
	deliveries := make(chan pulsar.ConsumerMessage, 100)
	for range 2 {
		b.subscribe(pulsar.ConsumerOptions{Type: pulsar.KeyShared, MessageChannel: deliveries})
	}
	b.publish(20, 1)
	b.publish(20, 1)
	owners := map[string]pulsar.Consumer{}
	served := map[pulsar.Consumer]bool{}
	for range 40 {
		delivery := <-deliveries
		if owner, seen := owners[delivery.Key()]; seen {
			require.Same(t, owner, delivery.Consumer)
		}
		owners[delivery.Key()] = delivery.Consumer
		served[delivery.Consumer] = true
	}
	require.Len(t, served, 2)
}

func TestSeekByIDAndByTime(t *testing.T) {
	b := start(t)
	b.publish(6, 1)
	consumer := b.subscribe(pulsar.ConsumerOptions{StartMessageIDInclusive: true})
	messages := b.receive(consumer, 6)
	require.NoError(t, consumer.AckCumulative(messages[5]))
	require.NoError(t, consumer.SeekByTime(time.Now().Add(-time.Hour)))
	require.Equal(t, numbers(0, 6), texts(b.receive(consumer, 6)))
	// This one comes last: after a seek by id, the client itself drops everything earlier.
	require.NoError(t, consumer.Seek(messages[4].ID()))
	require.Equal(t, numbers(4, 6), texts(b.receive(consumer, 2)))
	require.NoError(t, consumer.Unsubscribe())
}

func TestAReaderStopsAtTheLastMemberOfTheLastBatch(t *testing.T) {
	b := start(t)
	b.publish(9, 3)
	reader, err := b.client.CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID()})
	require.NoError(t, err)
	var messages []pulsar.Message
	for reader.HasNext() {
		message, err := reader.Next(context.Background())
		require.NoError(t, err)
		messages = append(messages, message)
	}
	require.Equal(t, numbers(0, 9), texts(messages))
}

func TestAPartitionedTopicSurvivesAnUnload(t *testing.T) {
	b := start(t)
	require.NoError(t, b.admin.Topics().Create(topicName(t), 3))
	consumer := b.subscribe(pulsar.ConsumerOptions{Type: pulsar.Failover})
	require.NoError(t, b.admin.Topics().Unload(topicName(t)))
	b.publish(30, 1)
	require.ElementsMatch(t, numbers(0, 30), texts(b.receive(consumer, 30)))

	stats, err := b.admin.Topics().GetPartitionedStats(topicName(t), true)
	require.NoError(t, err)
	require.EqualValues(t, 30, stats.Subscriptions["s"].MsgBacklog)
	require.Len(t, stats.Partitions, 3)
}

func TestAHeldProducerResumesInOrder(t *testing.T) {
	b := start(t)
	quota := utils.NewBacklogQuota(1000, -1, utils.ProducerRequestHold)
	require.NoError(t, b.admin.Namespaces().SetBacklogQuota("public/default", quota, utils.DestinationStorage))
	consumer := b.subscribe(pulsar.ConsumerOptions{})
	published := make(chan struct{})
	go func() {
		defer close(published)
		b.publish(100, 1)
	}()
	require.Eventually(t, func() bool {
		stats, err := b.admin.Topics().GetStats(topicName(t))
		return err == nil && stats.BacklogSize >= 1000 && len(stats.Publishers) == 0
	}, 20*time.Second, 10*time.Millisecond)

	for _, expected := range numbers(0, 100) {
		message := b.receive(consumer, 1)[0]
		require.Equal(t, expected, string(message.Payload()))
		require.NoError(t, consumer.Ack(message))
	}
	<-published
}

// sendBatch sends the numbers as one batch, each under itself as its sequence id.
func sendBatch(t *testing.T, producer pulsar.Producer, from, to int64) {
	for id := from; id < to; id++ {
		message := &pulsar.ProducerMessage{Payload: []byte(strconv.FormatInt(id, 10)), SequenceID: &id}
		producer.SendAsync(context.Background(), message, func(pulsar.MessageID, *pulsar.ProducerMessage, error) {})
	}
	require.NoError(t, producer.FlushWithCtx(context.Background()))
}

func TestDeduplicationStoresWhatIsNewInABatch(t *testing.T) {
	for _, compression := range []pulsar.CompressionType{pulsar.NoCompression, pulsar.LZ4, pulsar.ZSTD} {
		b := start(t)
		require.NoError(t, b.admin.Namespaces().SetDeduplicationStatus("public/default", true))
		producer, err := b.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, BatchingMaxPublishDelay: time.Hour, CompressionType: compression})
		require.NoError(t, err)
		for _, batch := range [][2]int64{{0, 4}, {2, 4}, {3, 6}, {6, 8}} {
			sendBatch(t, producer, batch[0], batch[1])
		}
		require.Equal(t, numbers(0, 8), texts(b.receive(b.subscribe(pulsar.ConsumerOptions{}), 8)))
	}
}

func TestDeduplicationKeepsEveryBatchThatIsMadeByKey(t *testing.T) {
	b := start(t)
	require.NoError(t, b.admin.Namespaces().SetDeduplicationStatus("public/default", true))
	consumer := b.subscribe(pulsar.ConsumerOptions{})
	producer, err := b.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, BatchingMaxPublishDelay: time.Hour, BatcherBuilderType: pulsar.KeyBasedBatchBuilder})
	require.NoError(t, err)
	for number, key := range "cbdabbcaba" {
		message := &pulsar.ProducerMessage{Payload: []byte(strconv.Itoa(number)), Key: string(key)}
		producer.SendAsync(context.Background(), message, func(pulsar.MessageID, *pulsar.ProducerMessage, error) {})
	}
	require.NoError(t, producer.FlushWithCtx(context.Background()))
	require.ElementsMatch(t, numbers(0, 10), texts(b.receive(consumer, 10)))
}

func TestNothingIsStoredThatTheClientReportsAsFailedBehindARefusal(t *testing.T) {
	b := start(t)
	b.publish(1, 1)
	require.NoError(t, b.admin.Topics().SetMaxMessageSize(topicName(t), 1000))
	producer, err := b.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, DisableBatching: true, SendTimeout: time.Second})
	require.NoError(t, err)
	for _, size := range []int{2000, 1} {
		_, err = producer.Send(context.Background(), &pulsar.ProducerMessage{Payload: make([]byte, size)})
		require.Error(t, err)
	}
	stats, err := b.admin.Topics().GetInternalStats(topicName(t))
	require.NoError(t, err)
	require.EqualValues(t, 1, stats.NumberOfEntries)
}
