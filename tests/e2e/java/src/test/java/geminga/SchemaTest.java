package geminga;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.PulsarClientException.IncompatibleSchemaException;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.schema.GenericRecord;
import org.apache.pulsar.common.schema.KeyValue;
import org.apache.pulsar.common.schema.KeyValueEncodingType;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;
import org.junit.jupiter.api.Test;

class SchemaTest extends BrokerTest {
    public static class User {
        public String name = "ada";
    }

    public static class UserWithEmail {
        public String name = "bob";
        public String email = "bob@example.org";
    }

    public static class UserWithAge {
        public String name;
        public int age;
    }

    private <T> Consumer<T> subscribe(Schema<T> schema, String topic) throws Exception {
        return client.newConsumer(schema).topic(topic).subscriptionName("s")
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).subscribe();
    }

    private <T> void send(Schema<T> schema, String topic, T value) throws Exception {
        try (var producer = client.newProducer(schema).topic(topic).create()) {
            producer.send(value);
        }
    }

    private static <T> T next(Consumer<T> consumer) throws Exception {
        return consumer.receive(20, TimeUnit.SECONDS).getValue();
    }

    private void assertConflict(SchemaInfo schema, String reason) {
        var refusal = assertThrows(PulsarAdminException.class,
                () -> admin.schemas().createSchema(TOPIC, schema));
        assertEquals(409, refusal.getStatusCode());
        assertTrue(refusal.getMessage().contains(reason), refusal.getMessage());
    }

    @Test
    void autoConsumeReadsEveryVersionAfterAKill() throws Exception {
        admin.topics().createNonPartitionedTopic(TOPIC);
        admin.topics().createSubscription(TOPIC, "s", MessageId.earliest);
        try (var producer = client.newProducer(Schema.AVRO(User.class)).topic(TOPIC).create()) {
            producer.send(new User());
            producer.newMessage(Schema.AVRO(UserWithEmail.class)).value(new UserWithEmail()).send();
            var refusal = assertThrows(IncompatibleSchemaException.class,
                    () -> producer.newMessage(Schema.AVRO(UserWithAge.class)).value(new UserWithAge()).send());
            assertTrue(refusal.getMessage().contains("field 'age'"), refusal.getMessage());
        }
        killAndRestart();

        Consumer<GenericRecord> consumer = subscribe(Schema.AUTO_CONSUME(), TOPIC);
        assertEquals("ada", next(consumer).getField("name"));
        assertEquals("bob@example.org", next(consumer).getField("email"));
    }

    @Test
    void theAdminClientManagesVersions() throws Exception {
        String topic = TOPIC + " +%";
        SchemaInfo first = Schema.JSON(User.class).getSchemaInfo();
        SchemaInfo second = Schema.JSON(UserWithEmail.class).getSchemaInfo();
        admin.schemas().createSchema(topic, first);
        assertTrue(admin.schemas().testCompatibility(topic, second).isCompatibility());
        assertEquals(-1, admin.schemas().getVersionBySchema(topic, second));
        send(Schema.JSON(UserWithEmail.class), topic, new UserWithEmail());

        assertEquals(1, admin.schemas().getVersionBySchema(topic, second));
        assertEquals(1, admin.schemas().getSchemaInfoWithVersion(topic).getVersion());
        assertEquals(first.getSchemaDefinition(), admin.schemas().getSchemaInfo(topic, 0).getSchemaDefinition());
        assertEquals(first.getProperties(), admin.schemas().getAllSchemas(topic).get(0).getProperties());
        assertEquals(2, admin.schemas().getSchemaMetadata(topic).index.size());
        admin.schemas().deleteSchema(topic);
        assertThrows(PulsarAdminException.NotFoundException.class, () -> admin.schemas().getSchemaInfo(topic, 0));
    }

    @Test
    void everyPrimitiveKeepsItsType() throws Exception {
        for (Schema<?> schema : List.<Schema<?>>of(Schema.STRING, Schema.BOOL, Schema.INT8, Schema.INT16,
                Schema.INT32, Schema.INT64, Schema.FLOAT, Schema.DOUBLE, Schema.DATE, Schema.TIME, Schema.TIMESTAMP,
                Schema.INSTANT, Schema.LOCAL_DATE, Schema.LOCAL_TIME, Schema.LOCAL_DATE_TIME)) {
            SchemaType type = schema.getSchemaInfo().getType();
            client.newProducer(schema).topic(TOPIC + type).create().close();
            assertEquals(type, admin.schemas().getSchemaInfo(TOPIC + type).getType());
        }
        assertThrows(IncompatibleSchemaException.class, () -> send(Schema.INT64, TOPIC + "INT32", 1L));
    }

    private static <T> Schema<KeyValue<Integer, T>> keyed(Class<T> value) {
        return Schema.KeyValue(Schema.INT32, Schema.AVRO(value), KeyValueEncodingType.SEPARATED);
    }

    @Test
    void keyValueIsOneSchemaOverRestAndTheWire() throws Exception {
        SchemaInfo info = keyed(User.class).getSchemaInfo();
        admin.schemas().createSchema(TOPIC, info);
        var consumer = subscribe(Schema.AUTO_CONSUME(), TOPIC);
        send(keyed(User.class), TOPIC, new KeyValue<>(7, new User()));

        assertEquals(7, ((KeyValue<?, ?>) next(consumer).getNativeObject()).getKey());
        assertEquals(1, admin.schemas().getAllSchemas(TOPIC).size());
        assertEquals(new String(info.getSchema(), UTF_8),
                new String(admin.schemas().getSchemaInfo(TOPIC).getSchema(), UTF_8));
        assertConflict(keyed(UserWithAge.class).getSchemaInfo(), "in the value: field 'age'");
        assertConflict(Schema.KeyValue(Schema.STRING, Schema.AVRO(User.class)).getSchemaInfo(), "in the key");
    }
}
