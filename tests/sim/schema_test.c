#include "tests/support/crowd.h"

#define SCHEMAS(rest) "/admin/v2/schemas/public/default/" rest
#define RECORD(fields) "{\"type\":\"record\",\"name\":\"R\",\"fields\":[" fields "]}"
#define REQUIRED(name) "{\"name\":\"" name "\",\"type\":\"int\"}"
#define OPTIONAL(name) "{\"name\":\"" name "\",\"type\":\"int\",\"default\":0}"

#define A RECORD(REQUIRED("a"))
#define A_AND_B RECORD(REQUIRED("a") "," REQUIRED("b"))
#define A_MAYBE_B RECORD(REQUIRED("a") "," OPTIONAL("b"))

static int post(struct sim *sim, const char *path, const char *type, const char *text)
{
    json_t *body = json_pack("{ss ss s{ss}}", "type", type, "schema", text, "properties", "k", "v");
    char *json = json_to_text(body);
    int status = sim_admin(sim, "POST", path, json);
    free(json);
    json_decref(body);
    return status;
}

static int64_t upload(struct sim *sim, const char *text)
{
    cr_assert(post(sim, SCHEMAS("t/schema"), "AVRO", text) == 200, "%s", sim_reason(sim));
    return json_int_at(json_object_get(sim->reply, "version"), "version");
}

static void set_strategy(struct sim *sim, const char *name)
{
    sim_put(sim, NAMESPACE "/schemaCompatibilityStrategy", text_short("\"%s\"", name).text);
}

static Schema schema_of(Schema__Type type, const char *text)
{
    Schema schema = SCHEMA__INIT;
    schema.name = "s";
    schema.type = type;
    schema.schema_data = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    return schema;
}

#define avro(text) schema_of(SCHEMA__TYPE__Avro, text)

/* These return the refusal, or "", and leave again. */

static const char *leave(struct peer *peer)
{
    cr_assert(peer->answered);
    peer_drop(peer);
    return peer->refusal.message;
}

static const char *try_producer(struct sim *sim, const char *topic, Schema schema)
{
    struct peer *peer = sim_connect(sim);
    CommandProducer command = COMMAND_PRODUCER__INIT;
    command.topic = (char *)topic;
    command.schema = &schema;
    peer_ask(peer, PRODUCER, &command);
    return leave(peer);
}

static const char *try_consumer(struct sim *sim, const char *topic, Schema schema)
{
    struct peer *peer = sim_connect(sim);
    CommandSubscribe command = COMMAND_SUBSCRIBE__INIT;
    command.topic = (char *)topic;
    command.subscription = "s";
    command.schema = &schema;
    peer_ask(peer, SUBSCRIBE, &command);
    return leave(peer);
}

Test(schemas, each_strategy_admits_its_own_changes)
{
    /* The history is {a, old} and then {a, b = 0}. */
    static const char *const candidates[] = {
        RECORD(REQUIRED("a") "," REQUIRED("old") "," OPTIONAL("c")), /* cannot read 1 */
        RECORD(""),                                                  /* 1 cannot read it */
        A_AND_B,                                                     /* fits 1, and 0 in no way */
        RECORD(REQUIRED("a") "," OPTIONAL("c")),                     /* 0 cannot read it */
        RECORD(REQUIRED("a") "," OPTIONAL("old")),                   /* fits all */
    };
    static const char *const verdicts[][3] = {
        /* strategy, producers, consumers */
        {"ALWAYS_COMPATIBLE", "11111", "11111"},
        {"ALWAYS_INCOMPATIBLE", "00000", "00000"},
        {"BACKWARD", "01111", "01111"},
        {"FORWARD", "10111", "01111"},
        {"FULL", "00111", "01111"},
        {"BACKWARD_TRANSITIVE", "01011", "01011"},
        {"FORWARD_TRANSITIVE", "10001", "01111"},
        {"FULL_TRANSITIVE", "00001", "00001"},
    };
    struct sim *sim = sim_start();
    set_strategy(sim, "ALWAYS_COMPATIBLE");
    upload(sim, RECORD(REQUIRED("a") "," REQUIRED("old")));
    upload(sim, A_MAYBE_B);
    for (size_t row = 0; row < LENGTH(verdicts); row++) {
        set_strategy(sim, verdicts[row][0]);
        char producers[6] = "", consumers[6] = "";
        for (size_t i = 0; i < LENGTH(candidates); i++) {
            int status = post(sim, SCHEMAS("t/compatibility"), "AVRO", candidates[i]);
            producers[i] = (char)(status == 202 ? '1' : status == 409 ? '0' : '?');
            consumers[i] = *try_consumer(sim, "t", avro(candidates[i])) ? '0' : '1';
        }
        expect_text(producers, verdicts[row][1]);
        expect_text(consumers, verdicts[row][2]);
        expect_int(upload(sim, " " A_MAYBE_B), 1);
        expect_int(post(sim, SCHEMAS("t/compatibility"), "STRING", ""), row == 0 ? 202 : 409);
    }
    sim_stop(sim);
}

Test(schemas, a_refusal_names_the_field_and_changes_nothing)
{
    struct sim *sim = sim_start();
    upload(sim, A);
    expect_int(post(sim, SCHEMAS("t/schema"), "AVRO", A_AND_B), 409);
    expect_text(
        sim_reason(sim),
        "Error during schema compatibility check with strategy FULL: "
        "org.apache.avro.SchemaValidationException: Unable to read schema: it cannot read what "
        "version 0 writes: field 'b': it is not written, and has no default (HTTP 409)");
    expect_contains(try_producer(sim, "t", avro(A_AND_B)),
                    "IncompatibleSchemaException: Error during schema compat");
    expect_contains(try_producer(sim, "t", schema_of(77, "")), "there is no type 77");
    expect_contains(try_producer(sim, "t", schema_of(SCHEMA__TYPE__KeyValue, "abcde")),
                    "cut short");

    static const char *const invalid[][2] = {
        {"AVRO", "{"},  {"AVRO", "[\"int\"]"},     {"JSON", "{\"type\":\"object\"}"},
        {"INT32", "x"}, {"STRING", "x"},           {"AUTO_CONSUME", ""},
        {"XML", ""},    {"PROTOBUF_NATIVE", "{}"}, {"KEY_VALUE", "{}"},
    };
    for (size_t i = 0; i < LENGTH(invalid); i++)
        expect_int(post(sim, SCHEMAS("t/schema"), invalid[i][0], invalid[i][1]), 422);
    expect_int(sim_admin(sim, "POST", SCHEMAS("t/schema"), NULL), 400);
    expect_int(sim_admin(sim, "POST", SCHEMAS("t/schema"), "{\"type\":\"AVRO\",\"schema\":{}}"),
               400);
    expect_int(sim_admin(sim, "GET", SCHEMAS("t/schema/x"), NULL), 400);
    expect_int(post(sim, "/admin/v2/schemas/public/none/t/schema", "STRING", ""), 404);
    expect_int(sim_number(sim, SCHEMAS("t/schema"), "version"), 0);
    sim_stop(sim);
}

Test(schemas, versions_outlast_a_crash_whatever_their_size)
{
    struct sim *sim = sim_start();
    char *large =
        text_format("{\"type\":\"record\",\"name\":\"R\",\"pad\":\"%0*d\",\"fields\":[%s]}", 300000,
                    7, REQUIRED("a"));
    expect_int(upload(sim, A), 0);
    expect_int(upload(sim, large), 1);
    Schema binary = schema_of(SCHEMA__TYPE__External, "");
    binary.schema_data = (ProtobufCBinaryData){3, (uint8_t *)"\xff\0\x01"};
    expect_text(try_producer(sim, "binary", binary), "");

    sim_crash_and_restart(sim);

    expect_int(sim_number(sim, SCHEMAS("t/schema"), "version"), 1);
    cr_assert(text_equal(json_text_at(sim->reply, "data"), large));
    expect_text(json_text_at(json_object_get(sim->reply, "properties"), "k"), "v");
    expect_int(sim_number(sim, SCHEMAS("t/metadata"), "info.version"), 1);
    expect_int(post(sim, SCHEMAS("t/version"), "AVRO", A), 200);
    expect_int(json_int_at(sim->reply, "version"), 0);
    expect_int(post(sim, SCHEMAS("t/version"), "JSON", A), 200);
    expect_int(json_int_at(sim->reply, "version"), -1);
    expect_text(try_producer(sim, "binary", binary), "");
    expect_int(sim_number(sim, SCHEMAS("binary/schema"), "version"), 0);
    free(large);
    sim_stop(sim);
}

Test(schemas, nobody_hears_of_a_version_that_a_crash_loses)
{
    struct sim *sim = sim_start();
    sim_hold(sim, LANE_WRITER);
    expect_int(post(sim, SCHEMAS("t/schema"), "AVRO", A), 0);
    sim_crash_and_restart(sim);
    expect_int(sim_admin(sim, "GET", SCHEMAS("t/schema"), NULL), 404);
    sim_stop(sim);
}

Test(schemas, sizes_are_bounded)
{
    struct sim *sim = sim_start();
    for (int i = 0; i <= 9; i++) {
        char *data = text_format("%0*d", i < 9 ? 2000000 : 2200000, i);
        const char *refusal = try_producer(sim, "t", schema_of(SCHEMA__TYPE__External, data));
        if (i < 8)
            expect_text(refusal, "");
        else
            expect_contains(refusal, i == 8 ? "16777216 bytes in all" : "at most 2097152 bytes");
        free(data);
    }
    sim_stop(sim);
}

Test(schemas, numbering_goes_on_after_a_deletion_unless_it_is_forced)
{
    struct sim *sim = sim_start();
    for (int round = 0; round < 2; round++) {
        expect_int(upload(sim, round ? A_AND_B : A), 2 * round);
        expect_int(sim_admin(sim, "DELETE", SCHEMAS("t/schema"), NULL), 200);
        expect_int(json_int_at(sim->reply, "version"), 2 * round + 1);
        sim_crash_and_restart(sim);
        expect_int(sim_admin(sim, "GET", SCHEMAS("t/schema"), NULL), 404);
        expect_json(sim, SCHEMAS("t/schemas"), "{\"getSchemaResponses\":[]}");
    }
    expect_int(upload(sim, A), 4);
    sim_crash_and_restart(sim);
    expect_int(sim_number(sim, SCHEMAS("t/schema/4"), "version"), 4);
    expect_int(sim_admin(sim, "GET", SCHEMAS("t/schema/0"), NULL), 404);

    expect_int(sim_admin(sim, "DELETE", SCHEMAS("t/schema?force=true"), NULL), 200);
    sim_crash_and_restart(sim);
    expect_int(upload(sim, A_AND_B), 0);
    sim_stop(sim);
}

Test(schemas, partitions_share_a_history_that_goes_with_the_topic)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/partitions"), "12");
    expect_text(try_producer(sim, "t-partition-11", avro(A)), "");
    expect_contains(try_producer(sim, "t-partition-1", avro(A_AND_B)), "field 'b'");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t-partition-11"), NULL), 204);
    expect_int(sim_number(sim, SCHEMAS("t-partition-0/schema"), "version"), 0);

    expect_int(sim_admin(sim, "DELETE", TOPIC("t/partitions"), NULL), 204);
    sim_crash_and_restart(sim);
    expect_int(sim_admin(sim, "GET", SCHEMAS("t/schema"), NULL), 404);
    expect_text(try_producer(sim, "t", avro(A_AND_B)), "");
    sim_stop(sim);
}

Test(schemas, a_non_persistent_topic_shares_with_its_namesake)
{
    struct sim *sim = sim_start();
    expect_text(try_consumer(sim, "non-persistent://public/default/t", avro(A)), "");
    expect_contains(try_producer(sim, "t", avro(A_AND_B)), "field 'b'");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t"), NULL), 204);
    expect_int(sim_number(sim, SCHEMAS("t/schema"), "version"), 0);
    sim_stop(sim);
}

Test(schemas, one_without_a_topic_goes_with_its_namespace)
{
    struct sim *sim = sim_start();
    upload(sim, A);
    sim_put(sim, "/admin/v2/namespaces/public/def", NULL);
    expect_int(post(sim, "/admin/v2/schemas/public/def/t/schema", "STRING", ""), 200);
    expect_int(sim_admin(sim, "DELETE", "/admin/v2/namespaces/public/def", NULL), 204);
    sim_put(sim, "/admin/v2/namespaces/public/def", NULL);
    sim_crash_and_restart(sim);
    expect_int(sim_admin(sim, "GET", "/admin/v2/schemas/public/def/t/schema", NULL), 404);
    expect_int(sim_number(sim, SCHEMAS("t/schema"), "version"), 0);
    sim_stop(sim);
}

Test(schemas, a_consumer_gives_its_schema_only_to_an_unused_topic)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "filled", "raw");
    sim_producer(sim, "busy");
    expect_contains(try_consumer(sim, "filled", avro(A)), "active topic");
    expect_contains(try_consumer(sim, "busy", avro(A)), "active topic");
    expect_text(try_consumer(sim, "filled", schema_of(SCHEMA__TYPE__AutoConsume, "")), "");

    expect_text(try_consumer(sim, "t", avro(A)), "");
    expect_text(try_consumer(sim, "t", avro(A_MAYBE_B)), "");
    expect_int(sim_number(sim, SCHEMAS("t/schema"), "version"), 0);
    sim_stop(sim);
}

Test(schemas, the_type_none_has_a_version_for_producers_and_reads_anything)
{
    struct sim *sim = sim_start();
    Schema none = schema_of(SCHEMA__TYPE__None, "");
    expect_text(try_consumer(sim, "t", none), "");
    expect_int(sim_admin(sim, "GET", SCHEMAS("t/schema"), NULL), 404);
    expect_text(try_producer(sim, "t", none), "");
    expect_int(sim_number(sim, SCHEMAS("t/schema"), "version"), 0);
    expect_text(json_text_at(sim->reply, "type"), "NONE");

    expect_text(try_producer(sim, "typed", avro(A)), "");
    expect_text(try_consumer(sim, "typed", none), "");
    expect_contains(try_producer(sim, "typed", none), "IncompatibleSchema");
    sim_stop(sim);
}

Test(schemas, replicators_may_add_schemas_where_clients_may_not_unless_told_otherwise)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/isAllowAutoUpdateSchema", "false");
    struct peer *replicator = sim_connect(sim);
    Schema first = avro(A), second = avro(A_MAYBE_B);
    CommandProducer producer = COMMAND_PRODUCER__INIT;
    producer.topic = "t";
    producer.producer_name = "pulsar.repl.west-->standalone";
    producer.schema = &first;
    cr_assert(peer_ask(replicator, PRODUCER, &producer));

    CommandGetOrCreateSchema command = COMMAND_GET_OR_CREATE_SCHEMA__INIT;
    command.topic = "t";
    command.schema = &second;
    command.producer_name = producer.producer_name;
    peer_ask(sim_producer(sim, "t"), GET_OR_CREATE_SCHEMA, &command);
    expect_int(sim_number(sim, SCHEMAS("t/schema"), "version"), 0);

    const char *denying =
        NAMESPACE "/isAllowAutoUpdateSchema?allowAutoUpdateSchemaWithReplicator=false";
    expect_int(sim_admin(sim, "POST", denying, "true"), 400);
    expect_json(sim, NAMESPACE "/isAllowAutoUpdateSchema", "false");
    sim_set(sim, denying, "false");
    sim_set(sim, NAMESPACE "/isAllowAutoUpdateSchema", "false");
    expect_int(sim_admin(sim, "GET", NAMESPACE, NULL), 200);
    cr_assert(
        json_is_false(json_object_get(sim->reply, "is_allow_auto_update_schema_with_replicator")));
    peer_ask(replicator, GET_OR_CREATE_SCHEMA, &command);
    expect_int(sim_number(sim, SCHEMAS("t/schema"), "version"), 0);

    sim_set(sim, NAMESPACE "/isAllowAutoUpdateSchema?allowAutoUpdateSchemaWithReplicator=true",
            "false");
    peer_ask(replicator, GET_OR_CREATE_SCHEMA, &command);
    expect_int(sim_number(sim, SCHEMAS("t/schema"), "version"), 1);
    sim_stop(sim);
}

Test(schemas, policies_keep_out_unknown_schemas_and_raw_producers)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/isAllowAutoUpdateSchema", "false");
    sim_set(sim, NAMESPACE "/schemaValidationEnforced", "true");
    expect_contains(try_producer(sim, "t", avro(A)), "auto updating is disabled");
    expect_contains(try_consumer(sim, "t", avro(A)), "auto updating is disabled");
    peer_drop(sim_producer(sim, "t"));

    upload(sim, A);
    expect_text(try_producer(sim, "t", avro(A)), "");
    struct peer *raw = sim_connect(sim);
    peer_produce(raw, "t");
    expect_contains(leave(raw), "without a schema");

    sim_put(sim, TOPIC("t/schemaCompatibilityStrategy"), "\"FORWARD\"");
    expect_int(upload(sim, A_AND_B), 1);
    sim_stop(sim);
}

/* Only the oldest version lacks the field `a`. */
static struct sim *start_with_long_history(int versions)
{
    struct sim *sim = sim_start();
    set_strategy(sim, "ALWAYS_COMPATIBLE");
    upload(sim, RECORD(OPTIONAL("oldest")));
    for (int i = 1; i < versions; i++) {
        char *text = text_format(RECORD(REQUIRED("a") "," OPTIONAL("f%d")), i);
        upload(sim, text);
        free(text);
    }
    set_strategy(sim, "BACKWARD_TRANSITIVE");
    sim_restart(sim);
    sim_slow_down(sim);
    return sim;
}

/* The clock is read once for each version that is parsed. */
Test(schemas, a_long_history_is_parsed_once_for_all_consumers_of_one_schema)
{
    struct sim *sim = start_with_long_history(300);
    expect_text(try_consumer(sim, "t", avro(RECORD(OPTIONAL("a")))), "");
    int64_t first = sim_ticks();
    cr_assert(first >= 300);
    expect_text(try_consumer(sim, "t", avro(RECORD(OPTIONAL("a")))), "");
    cr_assert(sim_ticks() - first < 60);
    for (int i = 0; i < 2; i++)
        expect_contains(try_consumer(sim, "t", avro(A)), "what version 0 writes");

    set_strategy(sim, "ALWAYS_COMPATIBLE");
    upload(sim, RECORD("{\"name\":\"a\",\"type\":\"string\"}"));
    set_strategy(sim, "BACKWARD_TRANSITIVE");
    expect_contains(try_consumer(sim, "t", avro(RECORD(OPTIONAL("a")))), "what version 300 writes");
    sim_stop(sim);
}

Test(schemas, a_long_history_is_checked_over_many_turns)
{
    struct sim *sim = start_with_long_history(300);
    Schema schema = avro(RECORD(OPTIONAL("a")));
    CommandProducer command = COMMAND_PRODUCER__INIT;
    command.topic = "t";
    command.schema = &schema;
    struct peer *peer = sim_connect(sim);
    frame_write(peer->client->stream, COMMAND_TYPE__PRODUCER, &command);
    int turns = 0;
    for (; !peer->ready; turns++) {
        cr_assert(turns < 1000);
        sim_turn(sim);
    }
    cr_assert(turns > 300 / ITEMS_PER_PART / 2);

    int64_t before = (int64_t)sim->world.env.turn.number;
    expect_int(upload(sim, RECORD(OPTIONAL("a") "," OPTIONAL("b"))), 301);
    cr_assert((int64_t)sim->world.env.turn.number - before > 300 / ITEMS_PER_PART);
    expect_int(post(sim, SCHEMAS("t/compatibility"), "AVRO", A), 409);
    expect_contains(sim_reason(sim), "cannot read what version");
    sim_stop(sim);
}

static int post_pair(struct sim *sim, const char *encoding)
{
    json_t *body = json_pack("{ss ss s{ss ss ss}}", "type", "KEY_VALUE", "schema",
                             "{\"key\":\"\",\"value\":\"\"}", "properties", "key.schema.type",
                             "STRING", "value.schema.type", "STRING", "kv.encoding.type", encoding);
    char *json = json_to_text(body);
    int status = sim_admin(sim, "POST", SCHEMAS("t/schema"), json);
    free(json);
    json_decref(body);
    return status;
}

Test(schema, a_key_value_of_another_encoding_is_another_schema)
{
    struct sim *sim = sim_start();
    expect_int(post_pair(sim, "INLINE"), 200);
    expect_int(post_pair(sim, "SEPARATED"), 409);
    expect_contains(sim_reason(sim), "kv.encoding.type INLINE cannot be read as SEPARATED");
    set_strategy(sim, "ALWAYS_COMPATIBLE");
    expect_int(post_pair(sim, "SEPARATED"), 200);
    expect_int(sim_number(sim, SCHEMAS("t/schema"), "version"), 1);
    sim_stop(sim);
}

Test(schema, raw_bytes_among_typed_messages_get_no_version)
{
    struct sim *sim = sim_start();
    Schema none = SCHEMA__INIT;
    none.name = "";
    none.type = SCHEMA__TYPE__None;
    CommandGetOrCreateSchema command = COMMAND_GET_OR_CREATE_SCHEMA__INIT;
    command.topic = "t";
    command.schema = &none;
    cr_assert(peer_ask(sim_producer(sim, "t"), GET_OR_CREATE_SCHEMA, &command));
    expect_int(sim_admin(sim, "GET", "/admin/v2/schemas/public/default/t/schema", NULL), 404);
    sim_stop(sim);
}

Test(schema, always_incompatible_refuses_in_pulsars_words)
{
    struct sim *sim = sim_start("schemaCompatibilityStrategy=ALWAYS_INCOMPATIBLE");
    expect_text(try_producer(sim, "t", avro(A)), "");
    expect_contains(try_producer(sim, "t", avro(A_MAYBE_B)),
                    "org.apache.avro.SchemaValidationException: Unable to read schema");
    expect_contains(try_producer(sim, "t", schema_of(SCHEMA__TYPE__Json, A)),
                    "exists schema type AVRO, new schema type JSON");
    sim_stop(sim);
}
