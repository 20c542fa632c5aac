// Package e2e drives a real broker with the official Go client.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/apache/pulsar-client-go/pulsaradmin"
	"github.com/stretchr/testify/require"
)

const topic = "persistent://public/default/t"

// A broker belongs to one test, with a client and an admin client.
type broker struct {
	*testing.T
	client pulsar.Client
	admin  pulsaradmin.Client
	webURL string
}

func start(t *testing.T) *broker {
	folder := t.TempDir()
	ready := filepath.Join(folder, "ready.json")
	process := exec.Command(os.Getenv("GEMINGA"), "serve", "--data-dir", folder, "--ready-file", ready,
		"--test-controls", "--set", "brokerServicePort=0", "--set", "webServicePort=0")
	var output bytes.Buffer
	process.Stderr = &output
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		require.NoError(t, process.Process.Signal(syscall.SIGTERM))
		require.NoError(t, process.Wait(), &output)
	})

	var urls struct{ BrokerServiceURL, WebServiceURL string }
	require.Eventually(t, func() bool {
		text, err := os.ReadFile(ready)
		return err == nil && json.Unmarshal(text, &urls) == nil
	}, 30*time.Second, 5*time.Millisecond)

	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: urls.BrokerServiceURL, Logger: log.DefaultNopLogger()})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	admin, err := pulsaradmin.NewClient(&pulsaradmin.Config{WebServiceURL: urls.WebServiceURL})
	require.NoError(t, err)
	return &broker{t, client, admin, urls.WebServiceURL}
}

func (b *broker) subscribe(options pulsar.ConsumerOptions) pulsar.Consumer {
	options.Topic = topic
	options.SubscriptionName = "s"
	options.SubscriptionInitialPosition = pulsar.SubscriptionPositionEarliest
	consumer, err := b.client.Subscribe(options)
	require.NoError(b, err)
	return consumer
}

// publish sends "0", "1" and so on, in compressed batches of exactly batchSize.
func (b *broker) publish(count int, batchSize uint) {
	producer, err := b.client.CreateProducer(pulsar.ProducerOptions{
		Topic:                   topic,
		DisableBatching:         batchSize == 1,
		BatchingMaxMessages:     batchSize,
		BatchingMaxPublishDelay: time.Hour,
		CompressionType:         pulsar.ZSTD,
	})
	require.NoError(b, err)
	defer producer.Close()
	results := make(chan error, count)
	for _, text := range numbers(0, count) {
		producer.SendAsync(context.Background(), &pulsar.ProducerMessage{Payload: []byte(text), Key: text},
			func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { results <- err })
	}
	require.NoError(b, producer.FlushWithCtx(context.Background()))
	for range count {
		require.NoError(b, <-results)
	}
}

func (b *broker) receive(consumer pulsar.Consumer, count int) (messages []pulsar.Message) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	for range count {
		message, err := consumer.Receive(ctx)
		require.NoError(b, err, "only these came: %v", texts(messages))
		messages = append(messages, message)
	}
	return messages
}

func texts(messages []pulsar.Message) (texts []string) {
	for _, message := range messages {
		texts = append(texts, string(message.Payload()))
	}
	return texts
}

func numbers(from, to int) (texts []string) {
	for number := from; number < to; number++ {
		texts = append(texts, strconv.Itoa(number))
	}
	return texts
}
