package geminga;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.DescriptorProtos.DescriptorProto;
import com.google.protobuf.DescriptorProtos.FieldDescriptorProto;
import com.google.protobuf.DescriptorProtos.FieldDescriptorProto.Label;
import com.google.protobuf.DescriptorProtos.FieldDescriptorProto.Type;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.Duration;
import com.google.protobuf.Struct;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.PulsarClientException.IncompatibleSchemaException;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.schema.GenericRecord;
import org.apache.pulsar.client.impl.schema.ProtobufNativeSchemaUtils;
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
            assertThrows(IncompatibleSchemaException.class,
                    () -> producer.newMessage(Schema.AVRO(UserWithAge.class)).value(new UserWithAge()).send());
        }
        var refusal = assertThrows(IncompatibleSchemaException.class,
                () -> send(Schema.AVRO(UserWithAge.class), TOPIC, new UserWithAge()));
        assertTrue(refusal.getMessage().contains("field 'age'"), refusal.getMessage());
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

    @Test
    void protobufMessagesRoundTripUnderBothTypes() throws Exception {
        Duration value = Duration.newBuilder().setSeconds(3).build();
        for (var schema : List.of(Schema.PROTOBUF(Duration.class), Schema.PROTOBUF_NATIVE(Duration.class))) {
            String topic = TOPIC + schema.getSchemaInfo().getType();
            var consumer = subscribe(schema, topic);
            send(schema, topic, value);
            assertEquals(value, next(consumer));
        }
        admin.schemas().createSchema(TOPIC, Schema.PROTOBUF_NATIVE(Struct.class).getSchemaInfo());
        assertConflict(Schema.PROTOBUF_NATIVE(Duration.class).getSchemaInfo(), "root message");
    }

    private static FieldDescriptorProto.Builder field(String name, int number, Type type) {
        return FieldDescriptorProto.newBuilder().setName(name).setNumber(number).setType(type);
    }

    /** An order that holds a line and the next order, where the line has {@code count}. */
    private static SchemaInfo order(Label label, Type count) throws Exception {
        var line = DescriptorProto.newBuilder().setName("Line").addField(field("count", 1, count).setLabel(label));
        var order = DescriptorProto.newBuilder().setName("Order").addNestedType(line)
                .addField(field("next", 1, Type.TYPE_MESSAGE).setTypeName(".shop.Order"))
                .addField(field("line", 2, Type.TYPE_MESSAGE).setTypeName(".shop.Order.Line"));
        var file = FileDescriptorProto.newBuilder().setName("shop.proto").setPackage("shop").addMessageType(order);
        var root = FileDescriptor.buildFrom(file.build(), new FileDescriptor[0]).getMessageTypes().get(0);
        return SchemaInfo.builder().name("order").type(SchemaType.PROTOBUF_NATIVE).properties(Map.of())
                .schema(ProtobufNativeSchemaUtils.serialize(root)).build();
    }

    @Test
    void aNativeFieldMayChangeItsTypeButNotItsWireType() throws Exception {
        admin.schemas().createSchema(TOPIC, order(Label.LABEL_OPTIONAL, Type.TYPE_INT32));
        assertConflict(order(Label.LABEL_OPTIONAL, Type.TYPE_STRING), "field 'line.count'");
        admin.schemas().createSchema(TOPIC, order(Label.LABEL_REPEATED, Type.TYPE_UINT64));
        assertConflict(order(Label.LABEL_REPEATED, Type.TYPE_DOUBLE), "uint64, which cannot be read as double");
        assertEquals(2, admin.schemas().getAllSchemas(TOPIC).size());
    }
}
