package e2e

import (
	"context"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/apipb"
)

func userSchema(moreFields string) pulsar.Schema {
	return pulsar.NewAvroSchema(`{"type":"record","name":"User","fields":[{"name":"name","type":"string"}`+moreFields+`]}`, nil)
}

func TestOneProducerSendsSeveralSchemaVersions(t *testing.T) {
	b := start(t)
	consumer := b.subscribe(pulsar.ConsumerOptions{Schema: userSchema("")})
	producer, err := b.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, Schema: userSchema("")})
	require.NoError(t, err)
	send := func(moreFields string) error {
		_, err := producer.Send(context.Background(), &pulsar.ProducerMessage{
			Schema: userSchema(moreFields), Value: map[string]any{"name": "ada", "age": 36}})
		return err
	}
	require.NoError(t, send(`,{"name":"age","type":"int","default":0}`))
	require.ErrorContains(t, send(`,{"name":"age","type":"long","default":0}`), "field 'age'")

	message := b.receive(consumer, 1)[0]
	var user map[string]any
	require.NoError(t, message.GetSchemaValue(&user))
	require.Equal(t, map[string]any{"name": "ada", "age": 36}, user)
	require.Equal(t, []byte{0, 0, 0, 0, 0, 0, 0, 1}, message.SchemaVersion())
}

func TestRawBytesAreDecodedByTheirSchemaVersion(t *testing.T) {
	b := start(t)
	consumer := b.subscribe(pulsar.ConsumerOptions{Schema: pulsar.NewBytesSchema(nil)})
	producer, err := b.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, Schema: pulsar.NewBytesSchema(nil)})
	require.NoError(t, err)
	_, err = producer.Send(context.Background(), &pulsar.ProducerMessage{Value: []byte("raw")})
	require.NoError(t, err)

	var value []byte
	require.NoError(t, b.receive(consumer, 1)[0].GetSchemaValue(&value))
	require.Equal(t, []byte("raw"), value)
}

// The client lists a message's files in a new order each time.
func TestNativeSchemasWithImportsAreCompatible(t *testing.T) {
	b := start(t)
	for range 5 {
		schema := pulsar.NewProtoNativeSchemaWithMessage(&apipb.Api{}, nil)
		_, err := b.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, Schema: schema})
		require.NoError(t, err)
	}
}

func TestAdminManagesTheSchemaOfATopicToCome(t *testing.T) {
	b := start(t)
	schemas, name := b.admin.Schemas(), topic+" x"
	payload := utils.PostSchemaPayload{SchemaType: "STRING"}
	require.NoError(t, schemas.CreateSchemaByPayload(name, payload))
	version, err := schemas.GetVersionByPayload(name, payload)
	require.NoError(t, err)
	require.Zero(t, version)
	verdict, err := schemas.TestCompatibilityWithPostSchemaPayload(name, payload)
	require.NoError(t, err)
	require.Equal(t, &utils.IsCompatibility{IsCompatibility: true, SchemaCompatibilityStrategy: "FULL"}, verdict)

	options := pulsar.ProducerOptions{Topic: name, Schema: pulsar.NewInt32Schema(nil)}
	_, err = b.client.CreateProducer(options)
	require.ErrorContains(t, err, "IncompatibleSchema")
	require.NoError(t, schemas.ForceDeleteSchema(name))
	_, err = b.client.CreateProducer(options)
	require.NoError(t, err)
}
