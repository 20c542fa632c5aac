package orders

import (
	"testing"
	"time"

	"geminga.invalid/gemingatest"
	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/stretchr/testify/require"
)

type shop struct {
	*testing.T
	*gemingatest.Broker
	client   pulsar.Client
	producer pulsar.Producer
}

func open(t *testing.T) shop {
	t.Parallel()
	broker := gemingatest.Start(t, "topics: {orders: {policies: {retention: {time: 7d}}}}")
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: broker.ServiceURL, Logger: log.DefaultNopLogger()})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: "orders"})
	require.NoError(t, err)
	return shop{t, broker, client, producer}
}

func (s shop) send(text string) {
	_, err := s.producer.Send(s.Context(), &pulsar.ProducerMessage{Payload: []byte(text)})
	require.NoError(s, err)
}

func (s shop) stored() (texts []string) {
	reader, err := s.client.CreateReader(pulsar.ReaderOptions{Topic: "orders", StartMessageID: pulsar.EarliestMessageID()})
	require.NoError(s, err)
	defer reader.Close()
	for reader.HasNext() {
		message, err := reader.Next(s.Context())
		require.NoError(s, err)
		texts = append(texts, string(message.Payload()))
	}
	return texts
}

func TestAnOrderIsKeptForAWeek(t *testing.T) {
	shop := open(t)
	started := time.Now()
	shop.send("order 1")

	shop.Advance((7*24 - 1) * time.Hour)
	require.Equal(t, []string{"order 1"}, shop.stored())
	shop.Advance(2 * time.Hour)
	require.Empty(t, shop.stored())

	t.Logf("A week of retention took %.3f s", time.Since(started).Seconds())
}

func TestALostReceiptDoublesAnOrderUntilDeduplicationIsOn(t *testing.T) {
	shop := open(t)
	loseOneReceipt := map[string]any{"kind": "lose_receipt", "topic": "orders", "count": 1}
	shop.Fault(loseOneReceipt)
	shop.send("order 1")
	require.Equal(t, []string{"order 1", "order 1"}, shop.stored())

	shop.Call("POST", "/admin/v2/namespaces/public/default/deduplication", true)
	shop.Fault(loseOneReceipt)
	shop.send("order 2")
	require.Equal(t, []string{"order 1", "order 1", "order 2"}, shop.stored())
}

func TestAProducerCarriesOnAfterAReset(t *testing.T) {
	shop := open(t)
	shop.send("order 1")
	shop.Reset()
	shop.send("order 2")
	require.Equal(t, []string{"order 2"}, shop.stored())
}
