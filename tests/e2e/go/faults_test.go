package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"
)

func (b *broker) post(path, body string) {
	response, err := http.Post(b.webURL+path, "application/json", strings.NewReader(body))
	require.NoError(b, err)
	defer response.Body.Close()
	require.Less(b, response.StatusCode, 300)
}

func (b *broker) addFault(body string) {
	b.post("/geminga/v1/faults", body)
}

// sender returns a function that sends one message and waits for the outcome.
func (b *broker) sender(timeout time.Duration) func(string) error {
	producer, err := b.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, SendTimeout: timeout})
	require.NoError(b, err)
	b.Cleanup(producer.Close)
	return func(text string) error {
		_, err := producer.Send(context.Background(), &pulsar.ProducerMessage{Payload: []byte(text)})
		return err
	}
}

func TestAFailedSendIsReportedOrRetriedByItsError(t *testing.T) {
	b := start(t)
	b.addFault(`{"kind": "fail_send", "count": 1}`)
	// This client reports a refusal only by its timeout, and that producer never recovers.
	require.ErrorIs(t, b.sender(300*time.Millisecond)("refused"), pulsar.ErrSendTimeout)
	send := b.sender(time.Minute)
	b.addFault(`{"kind": "fail_send", "count": 1, "error": "PersistenceError"}`)
	require.NoError(t, send("retried"))
	require.NoError(t, send("last"))
	require.Equal(t, []string{"retried", "last"}, texts(b.receive(b.subscribe(pulsar.ConsumerOptions{}), 2)))
}

func TestALostReceiptDoublesAMessageUntilDeduplicationIsOn(t *testing.T) {
	b := start(t)
	send := b.sender(time.Minute)
	b.addFault(`{"kind": "lose_receipt", "count": 1}`)
	require.NoError(t, send("twice"))
	b.post("/admin/v2/namespaces/public/default/deduplication", "true")
	b.addFault(`{"kind": "lose_receipt", "count": 1}`)
	require.NoError(t, send("once"))
	require.NoError(t, send("last"))
	require.Equal(t, []string{"twice", "twice", "once", "last"},
		texts(b.receive(b.subscribe(pulsar.ConsumerOptions{}), 4)))
}

func TestAMessageComesTwiceAndAgainAfterADrop(t *testing.T) {
	b := start(t)
	consumer := b.subscribe(pulsar.ConsumerOptions{Type: pulsar.Shared})
	b.addFault(`{"kind": "deliver_twice", "count": 1}`)
	b.addFault(`{"kind": "delay_send", "millis": 50}`)
	b.publish(1, 1)
	require.Equal(t, []string{"0", "0"}, texts(b.receive(consumer, 2)))
	b.addFault(`{"kind": "drop_connections"}`)
	require.Equal(t, []string{"0"}, texts(b.receive(consumer, 1)))
}

// On ServiceNotReady the client closes its connection, which races with the reply and may retry.
func TestAFailedLookupIsReported(t *testing.T) {
	b := start(t)
	b.addFault(`{"kind": "fail_lookup", "count": 1, "error": "AuthorizationError"}`)
	_, err := b.client.CreateProducer(pulsar.ProducerOptions{Topic: topic})
	require.ErrorContains(t, err, "AuthorizationError")
	require.NoError(t, b.sender(time.Minute)("a"))
}
