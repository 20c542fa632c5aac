/* Export, import, and sending dead letters back. */
#include "tests/support/lines.h"

#include "proto/message_id.h"

#define SCHEMA_LINE(version, type, fields)                                                  \
    "{\"schema\":{\"version\":" #version ",\"type\":\"" type "\",\"data\":\"{\\\"type\\\":" \
    "\\\"record\\\",\\\"name\\\":\\\"R\\\",\\\"fields\\\":[" fields "]}\"}}\n"
#define FIELD_N "{\\\"name\\\":\\\"n\\\",\\\"type\\\":\\\"long\\\"}"
#define FIELD_S "{\\\"name\\\":\\\"s\\\",\\\"type\\\":\\\"string\\\",\\\"default\\\":\\\"\\\"}"
#define TWO_VERSIONS SCHEMA_LINE(4, "AVRO", FIELD_N) SCHEMA_LINE(7, "AVRO", FIELD_N "," FIELD_S)

static void expect_refusal(struct sim *sim, const char *body, const char *reason)
{
    cr_assert(sim_admin(sim, "POST", OWN("t/import"), body) >= 400, "%s", body);
    expect_contains(sim_reason(sim), reason);
}

Test(import, of_an_export_gives_the_same_messages_under_the_same_schemas)
{
    static const char *const fields[] = {"value",      "payload",   "key",     "orderingKey",
                                         "properties", "eventTime", "problem", "schemaVersion"};
    struct sim *sim = sim_start();
    sim_set(
        sim, OWN("t/import"),
        TWO_VERSIONS
        "{\"value\":{\"n\":9007199254740993,\"s\":\"é\"},\"key\":\"k\\u0000\",\"eventTime\":5}\n\n"
        "{\"value\":{\"n\":-1},\"schemaVersion\":4,\"properties\":{\"a\":\"\"}}\r\n"
        "{\"payload\":\"/w==\",\"problem\":\"known\",\"orderingKey\":\"/"
        "w==\",\"orderingKeyIsBase64\":true}\n"
        "{\"payload\":\"eyAiYSI6IDEuMTAgfQ==\",\"schemaVersion\":null}\n"
        "{\"value\":null}");
    expect_int(json_int_at(sim->reply, "sent"), 5);
    expect_values(sim, OWN("t/search"),
                  "{\"n\":9007199254740993,\"s\":\"é\"} {\"n\":-1} - {\"a\":1.10} null");
    LINES(exported);
    LINES(copied);
    lines_ask(&exported, sim, OWN("t/export"));
    expect_text(lines_take(&exported, "schemaVersion"), "1 0 1 null 1");
    expect_contains(lines_body(&exported),
                    "version 1 of the schema, AVRO: n: a number is cut short");
    sim_set(sim, OWN("u/import"), lines_body(&exported));
    lines_ask(&copied, sim, OWN("u/export"));
    for (size_t i = 0; i < LENGTH(fields); i++) {
        exported.taken = copied.taken = 0;
        expect_text(lines_take(&copied, fields[i]), lines_take(&exported, fields[i]));
    }

    sim_set(sim, OWN("u/import"), "{\"value\":{\"n\":2},\"payload\":\"AQ==\",\"schemaVersion\":0}");
    expect_values(sim, OWN("u/search?order=newest&limit=1"), "{\"n\":2}");
    expect_int(sim_admin(sim, "DELETE", "/admin/v2/schemas/public/default/u/schema", NULL), 200);
    lines_ask(&copied, sim, OWN("u/search?limit=1"));
    expect_text(lines_take(&copied, "problem"), "The topic has no version 1 of its schema");
    lines_ask(&copied, sim, OWN("u/export?limit=1"));
    sim_set(sim, OWN("t/import"), lines_body(&copied));
    lines_ask(&copied, sim, OWN("t/search?order=newest&limit=1"));
    expect_text(lines_take(&copied, "schemaVersion"), "null");
    sim_stop(sim);
}

Test(import, sends_nothing_if_a_line_is_wrong_and_names_the_line_and_the_field)
{
    struct sim *sim = sim_start();
    expect_refusal(sim, TWO_VERSIONS "{\"value\":{\"n\":1}}\n{\"value\":{\"n\":1,\"m\":2}}",
                   "line 4: value: m: R has no such field");
    expect_int(map_count(&sim->broker->registry.families), 0);
    sim_set(sim, OWN("t/import"), SCHEMA_LINE(0, "JSON", FIELD_N "," FIELD_S));
    expect_refusal(sim, "{\"value\":{\"n\":\"1\"}}",
                   "line 1: value: n: expected a value of type long");
    expect_refusal(sim, "{\"value\":{\"s\":\"\"}}", "n: it is missing");
    expect_refusal(sim, "{\"payload\":\"e30=\"}", "line 1: payload: n: it is missing");
    expect_refusal(sim, "{\"value\":{\"n\":1},\"schemaVersion\":3}", "has no schemaVersion 3");
    expect_refusal(sim, "{\"n\":1}", "a message has no field 'n'");
    expect_refusal(sim, "{\"value\":1,}", "it is not JSON: expected a name in quotes at byte 12");
    expect_refusal(sim, "{\"key\":\"k\"}", "needs a value or a payload");
    expect_refusal(sim, "{\"cut\":true}", "cut short");
    expect_refusal(sim, "{\"value\":{\"n\":1},\"properties\":{\"a\":1}}", "an object of strings");
    expect_refusal(sim, SCHEMA_LINE(5, "AVRO", FIELD_N), "Incompatible schema");
    expect_int(sim_admin(sim, "POST", "/topics/persistent/public/default/t",
                         "{\"schemaVersion\":0,\"messages\":[{\"payload\":\"{\\\"n\\\":1.5}\"}]}"),
               400);
    expect_contains(sim_reason(sim), "messages[0]: payload: n: expected a value of type long");
    expect_values(sim, OWN("t/search"), "");

    sim_set(sim, OWN("t/import?check=false"), "{\"value\":{\"n\":\"1\"}}");
    expect_values(sim, OWN("t/search"), "{\"n\":\"1\"}");
    sim_set(sim, TOPIC("t/terminate"), NULL);
    expect_refusal(sim, "{\"value\":{\"n\":1}}", "0 messages have been sent");
    sim_stop(sim);
}

Test(import, checks_sizes_first_skips_a_bom_and_keeps_a_message_in_its_partition)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/partitions"), "5");
    sim_set(sim, TOPIC("t/maxMessageSize"), "100");
    SCRATCH_TEXT(large) = text_format("{\"value\":\"a\"}\n{\"value\":\"%200s\"}", "");
    expect_refusal(sim, large, "line 2: with its metadata");
    expect_refusal(sim, "\xff\xfe{", "UTF-16");
    expect_values(sim, OWN("t/search"), "");
    for (int partition = 0; partition < 2; partition++) {
        SCRATCH_TEXT(line) = text_format(
            "\xef\xbb\xbf{\"topic\":\"t-partition-%d\",\"key\":\"k\",\"value\":1}", partition);
        sim_set(sim, OWN("t/import"), line);
        struct message_id id;
        cr_assert(message_id_from_text(json_text_in(json_object_get(sim->reply, "ids"), 0), &id));
        expect_int(id.partition, partition);
        SCRATCH_TEXT(path) =
            text_format(OWN("t/messages/(%" PRId64 ",0,%d,-1)"), id.position.ledger_id, partition);
        expect_int(sim_admin(sim, "GET", path, NULL), 200);
    }
    sim_stop(sim);
}

Test(import, sends_in_chunks_what_no_frame_holds_and_it_all_goes_back)
{
    struct sim *sim = sim_start("maxMessageSize=1024");
    sim_put(sim, TOPIC("t"), NULL);
    sim_put(sim, TOPIC("dlq/subscription/s"), NULL);
    SCRATCH_TEXT(text) = text_format("%03000d", 7);
    SCRATCH_TEXT(line) =
        text_format("{\"value\":\"%s\",\"properties\":{\"REAL_TOPIC\":\"t\"}}", text);
    sim_set(sim, OWN("dlq/import"), line);
    sim_crash_and_restart(sim);
    LINES(lines);
    lines_ask(&lines, sim, OWN("dlq/sendBack?subscription=s"), "");
    const char *id = lines_take(&lines, "sentAs");
    expect_int(sim_number(sim, TOPIC("dlq/stats"), "subscriptions.s.msgBacklog"), 0);
    lines_ask(&lines, sim, arena_format(&lines.arena, OWN("t/messages/%s"), id));
    expect_text(lines_take(&lines, "chunks"), "4");
    lines_ask(&lines, sim, arena_format(&lines.arena, OWN("t/messages/%s/payload"), id));
    expect_text(lines_body(&lines), text);
    sim_stop(sim);
}

#define FROM(topic) \
    "\"properties\":{\"REAL_TOPIC\":\"" topic "\",\"RECONSUMETIMES\":\"3\",\"own\":\"1\"}}\n"

Test(send_back, returns_each_letter_once_with_its_schema_and_says_why_not)
{
    struct sim *sim = sim_start();
    sim_set(sim, OWN("t/import"), TWO_VERSIONS);
    sim_put(sim, TOPIC("dlq/subscription/s"), NULL);
    /* clang-format off */
    sim_set(sim, OWN("dlq/import"),
            SCHEMA_LINE(0, "AVRO", FIELD_N "," FIELD_S)
            "{\"value\":{\"n\":1},\"key\":\"k\"," FROM("t")
            "{\"value\":{\"n\":2}," FROM("persistent://public/default/t")
            "{\"value\":{\"n\":3}," FROM("nowhere")
            "{\"value\":{\"n\":4}," FROM("dlq")
            "{\"value\":{\"n\":5}}");
    /* clang-format on */
    LINES(lines);
    lines_ask(&lines, sim, OWN("dlq/sendBack?subscription=s&where=value.n = 2"), "");
    expect_int(lines_count(&lines, "sent"), 1);
    sim_crash_and_restart(sim);
    lines_ask(&lines, sim, OWN("dlq/sendBack?subscription=s"), "");
    expect_int(lines_count(&lines, "sent"), 1);
    expect_int(lines_count(&lines, "failed"), 3);
    expect_int(lines_count(&lines, "acknowledgedBefore"), 1);
    expect_contains(lines_body(&lines), "It has no property REAL_TOPIC");
    expect_contains(lines_body(&lines), "the topic that it is in");
    expect_int(sim_number(sim, TOPIC("dlq/stats"), "subscriptions.s.msgBacklog"), 3);
    expect_int(map_count(&sim->broker->registry.families), 2);

    lines_ask(&lines, sim, OWN("t/search"));
    expect_text(lines_take(&lines, "value"), "{\"n\":2,\"s\":\"\"} {\"n\":1,\"s\":\"\"}");
    expect_contains(lines_body(&lines),
                    "\"key\":\"k\",\"properties\":{\"own\":\"1\"},\"schemaVersion\":1,");
    expect_int(lines_ask(&lines, sim, OWN("dlq/sendBack?subscription=missing"), ""), 404);
    sim_stop(sim);
}

Test(send_back, acknowledges_only_the_members_that_a_full_topic_has_taken)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_put(sim, TOPIC("dlq/subscription/s"), NULL);
    struct peer *producer = sim_producer(sim, "dlq");
    peer_send(producer, "", .members = "x=a y=b x=c", .compression = COMPRESSION_TYPE__SNAPPY);
    sim_settle(sim);
    LINES(lines);
    lines_ask(&lines, sim, OWN("dlq/sendBack?subscription=s&destination=t&key=x"), "");
    expect_messages(consumer, "a c");

    sim_set(sim, TOPIC("t/backlogQuota"), "{\"limitSize\":1,\"policy\":\"producer_request_hold\"}");
    lines_ask(&lines, sim, OWN("dlq/sendBack?subscription=s&destination=t"), "");
    sim_advance(sim, MINUTES(1));
    expect_int(lines_count(&lines, "failed"), 1);
    peer_ack_all(consumer);
    sim_advance(sim, SECONDS(1));
    lines_ask(&lines, sim, OWN("dlq/sendBack?subscription=s&destination=t"), "");
    expect_messages(consumer, "b");
    expect_int(sim_number(sim, TOPIC("dlq/stats"), "subscriptions.s.msgBacklog"), 0);
    sim_stop(sim);
}

Test(send_back, refuses_a_second_request_while_letters_are_on_their_way)
{
    static const char path[] = OWN("dlq/sendBack?subscription=s&destination=t");
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_set(sim, TOPIC("t/publishRate"), "{\"publishThrottlingRateInMsg\":1}");
    sim_put(sim, TOPIC("dlq/subscription/s"), NULL);
    sim_publish(sim, "dlq", "a b c");
    LINES(lines);
    lines_ask(&lines, sim, path, "");
    expect_int(sim_admin(sim, "POST", path, ""), 409);
    sim_advance(sim, SECONDS(10));
    expect_int(lines_ask(&lines, sim, path, ""), 200);
    expect_messages(consumer, "a b c");
    sim_stop(sim);
}

Test(send_back, needs_the_right_to_produce_where_a_letter_points)
{
    struct sim *sim = sim_start_secured();
    sim_as_root(sim, "PUT", TOPIC("t"), NULL);
    sim_as_root(sim, "POST", OWN("dlq/import"), "{'value':'a','properties':{'REAL_TOPIC':'t'}}");
    sim_as_root(sim, "POST", NAMESPACE "/permissions/reader", "['consume']");
    LINES(lines);
    lines_ask(&lines, sim, OWN("dlq/sendBack"), "", "reader");
    expect_contains(lines_take(&lines, "problem"), "not authorized to produce to");
    expect_int(lines_ask(&lines, sim, OWN("dlq/sendBack?destination=t"), "", "reader"), 401);
    expect_int(managed_ledger_end(topic_ml(sim_topic(sim, "t"))), 0);
    sim_stop(sim);
}
