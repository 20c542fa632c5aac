/* The parsers that stand alone. */
#include "tests/fuzz/target.h"

#include "admin/gateway/message_json.h"
#include "admin/http/multipart.h"
#include "admin/messages/line.h"
#include "admin/router/request.h"
#include "base/base64.h"
#include "base/iso_time.h"
#include "base/json_scan.h"
#include "broker/schema/value.h"
#include "broker/search/query.h"
#include "broker/settings/sources.h"
#include "proto/topic_pattern.h"
#include "tests/fuzz/samples.h"

#include <sys/mman.h>
#include <unistd.h>

static void run_batches(struct slice input)
{
    struct arena arena = {0};
    struct error error;
    struct message message;
    struct plain_message member;
    struct unpacking unpacking = {0};
    if (message_parse(input, &arena, &message, &error) == OK) {
        message_key_slot(message.metadata);
        batch_sequence_ids(&message, &(struct sequence_ids){0});
    }
    if (unpack_begin(&unpacking, input, (struct message_id){0}, LARGEST_EXPANSION, &error) == OK)
        while (unpacking.left > 0 && unpack_next(&unpacking, &arena, &member, &error) == OK) {
            json_t *json = message_to_json(&member, &arena);
            free(json_to_text(json));
            json_decref(json);
        }
    arena_free(&unpacking.arena);
    arena_free(&arena);
}

static void seed_batches(seed_fn *take)
{
    struct arena arena = {0};
    for (CompressionType type = COMPRESSION_TYPE__NONE; type <= COMPRESSION_TYPE__SNAPPY; type++)
        take(sample_batch(type, &arena));
    arena_free(&arena);
}

/* The first byte chooses a message: a command, or else metadata. */
static const ProtobufCMessageDescriptor *message_kind(uint8_t choice)
{
    return command_descriptor(choice) ? command_descriptor(choice)
           : choice % 2               ? &single_message_metadata__descriptor
                                      : &message_metadata__descriptor;
}

/* The bytes that protobuf-c makes of a message, behind `room` free ones. */
static struct slice packed_by_library(const void *message, size_t room, struct arena *arena)
{
    uint8_t *bytes = arena_allocate(arena, room + protobuf_c_message_get_packed_size(message));
    return slice_of(bytes, room + protobuf_c_message_pack(message, bytes + room));
}

static void run_packing(struct slice input)
{
    if (input.size == 0)
        return;
    const ProtobufCMessageDescriptor *kind = message_kind(input.data[0]);
    input = slice_from(input, 1);
    struct arena arena = {0};
    void *ours = proto_unpack(kind, input, &arena);
    void *theirs = protobuf_c_message_unpack(kind, NULL, input.size, input.data);
    if (theirs) {
        INVARIANT(ours);
        struct packing packing;
        packing_begin(&packing, ours);
        struct slice expected = packed_by_library(theirs, 0, &arena);
        uint8_t *bytes = arena_allocate(&arena, packing.size);
        INVARIANT(packing_write(&packing, bytes) == bytes + expected.size);
        INVARIANT(packing.size == expected.size && memcmp(bytes, expected.data, packing.size) == 0);
    }
    INVARIANT(!ours || protobuf_c_message_check(ours));
    protobuf_c_message_free_unpacked(theirs, NULL);
    arena_free(&arena);
}

static void seed_packing(seed_fn *take)
{
    struct arena arena = {0};
    for (int choice = 0; choice < COMMAND_TYPE_LIMIT; choice++) {
        struct slice seed =
            packed_by_library(sample_message(message_kind(choice), &arena), 1, &arena);
        *(uint8_t *)seed.data = choice;
        take(seed);
    }
    arena_free(&arena);
}

static void run_names(struct slice input)
{
    struct arena arena = {0};
    struct error error;
    char *text = text_of_piece(input);
    struct topic_name name, again;
    if (topic_name_parse(text, &arena, &name, &error) == OK)
        INVARIANT(topic_name_parse(name.full, &arena, &again, &error) != OK ||
                  (text_equal(name.full, again.full) && text_equal(name.base, again.base)));

    struct slice bytes;
    INVARIANT(base64_parse(base64_encode(input, &arena), &arena, &bytes) &&
              bytes.size == input.size);
    struct topic_pattern *pattern;
    if (topic_pattern_compile(text, &pattern, &error) == OK) {
        topic_pattern_match(pattern, "persistent://public/default/aaaaaaaaaaaaaaaaaaaaaaaab",
                            &(bool){false}, &error);
        topic_pattern_free(pattern);
    }
    name_check("Tenant", text, &error);
    url_decode(&arena, text, strlen(text), &(const char *){NULL}, &error);
    message_id_from_base64(text, &(struct message_id){0});
    iso_time_parse(text, &(struct iso_time){0});
    text_mend_utf8(text);
    INVARIANT(text_is_utf8(text));
    free(text);
    arena_free(&arena);
}

static void seed_names(seed_fn *take)
{
    static const char *const seeds[] = {"t",
                                        "a/b/t-partition-12",
                                        "non-persistent://a/b/c%20d/é",
                                        "public/default/(a+)+.*",
                                        "CAcQAxgBIAIwBQ==",
                                        "2026-03-01T12:30:05.250+01:00"};
    for (size_t i = 0; i < LENGTH(seeds); i++)
        take(slice_of_text(seeds[i]));
}

static void run_conf(struct slice input)
{
    int file = memfd_create("conf", MFD_CLOEXEC);
    INVARIANT(write(file, input.data, input.size) == (ssize_t)input.size);
    struct short_text path = text_short("/proc/self/fd/%d", file);
    struct settings settings;
    settings_init(&settings);
    if (settings_load(&settings, &(struct setting_sources){.path = path.text},
                      &(struct error){0}) == OK) {
        struct listeners listeners;
        listeners_init(&listeners, &settings);
        listeners_free(&listeners);
    }
    settings_free(&settings);
    close(file);
}

static void seed_conf(seed_fn *take)
{
    take(slice_of_text("\xef\xbb\xbf# note\r\nclusterName : a\\u0062\\\n  c\n!x\n"
                       "advertisedListeners=in:pulsar://[::1]:1,in:https://b:2\n"
                       "bindAddresses=in:pulsar://0.0.0.0:3\ninternalListenerName in\n"));
    for (const struct option *row = setting_table; row->name; row++) {
        char *line = text_format("%s=%s\n", row->name, row->initial);
        take(slice_of_text(line));
        free(line);
    }
}

/* Base64 would hide a descriptor from the fuzzer, so a piece is taken for its bytes. */
static bool parse_schema(Schema__Type type, struct slice piece, json_t *properties,
                         struct parsed_schema *schema, struct arena *arena)
{
    if (type == SCHEMA__TYPE__ProtobufNative) {
        char *text = text_format("{\"fileDescriptorSet\":\"%s\",\"rootMessageTypeName\":\"M\","
                                 "\"rootFileDescriptorName\":\"f\"}",
                                 base64_encode(piece, arena));
        piece = slice_of_text(arena_text(arena, text, strlen(text)));
        free(text);
    }
    struct definition definition = {type, piece, properties, true};
    return schema_parse(&definition, schema, &(struct error){0}) == OK;
}

/* Whatever is decoded is JSON, and whatever of that is encoded again can be decoded. */
static void decode_and_encode(const struct parsed_schema *schema, struct slice payload,
                              struct arena *arena)
{
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    struct error error;
    SCRATCH_WRITER(decoded);
    SCRATCH_WRITER(again);
    if (message_value_decode(schema, &metadata, payload, &decoded, &error) != OK)
        return;
    struct slice json = json_written(&decoded);
    if (json_scan_check(json, &error) != OK)
        INVARIANT(strstr(error.message, "nesting"));
    else if (message_value_encode(schema, json, arena, &metadata, &payload, &error) == OK)
        INVARIANT(message_value_decode(schema, &metadata, payload, &again, &error) == OK ||
                  strstr(error.message, "too deep"));
}

/* A type, two schemas and a value. */
static void run_schemas(struct slice input)
{
    if (input.size == 0)
        return;
    Schema__Type type = input.data[0] % (SCHEMA__TYPE__External + 1);
    input = slice_from(input, 1);
    struct arena arena = {0};
    struct error error;
    struct parsed_schema writer = {0}, reader = {0};
    json_t *properties =
        json_pack("{ss ss}", "key.schema.type", "AVRO", "value.schema.type", "JSON");
    if (parse_schema(type, take_piece(&input), properties, &writer, &arena)) {
        struct comparison comparison = {.error = &error};
        schema_identity(&writer);
        json_decref(definition_text(&writer.definition));
        if (parse_schema(type, take_piece(&input), properties, &reader, &arena))
            schema_resolve(&reader, &writer, &comparison);
        comparison_end_walk(&comparison);

        struct slice payload = input;
        if (value_encode(&writer, input, &arena, &payload, &error) == OK)
            decode_and_encode(&writer, payload, &arena);
        decode_and_encode(&writer, input, &arena);
    }
    schema_free(&writer);
    schema_free(&reader);
    json_decref(properties);
    arena_free(&arena);
}

/* File f, with message M { int32 a = 1; M b = 2; } */
#define DESCRIPTOR                                                                      \
    "\x0a\x22\x0a\x01\x66\x22\x1d\x0a\x01M\x12\x09\x0a\x01\x61\x18\x01\x20\x01\x28\x05" \
    "\x12\x0d\x0a\x01\x62\x18\x02\x20\x01\x28\x0b\x32\x02.M"
#define LOGICAL(type, name)                          \
    "{\"type\":\"" type "\",\"logicalType\":\"" name \
    "\",\"name\":\"F\",\"size\":12,\"precision\":9,\"scale\":2}"
#define PAIR "\0\0\0\x05\"int\"\0\0\0\x08\"string\""

static void seed_schemas(seed_fn *take)
{
#define SEED(bytes) take(slice_of(bytes, sizeof(bytes) - 1))
    SEED("\x04" SAMPLE_AVRO BREAK SAMPLE_AVRO BREAK "{\"e\":\"X\",\"m\":{\"k\":[1.5]}}");
    SEED("\x02[\"int\",\"bytes\"]" BREAK "/* a */ \"long\"" BREAK "7");
    SEED("\x14" DESCRIPTOR BREAK DESCRIPTOR);
    SEED("\x0f" PAIR BREAK PAIR);
    SEED("\x10" BREAK BREAK "2026-03-01T12:30:05Z");
    SEED("\x0a" BREAK BREAK "1e40");
    SEED("\x14" DESCRIPTOR BREAK BREAK "\x08\x07\x12\x04\x08\x01\x18\x02");
    SEED("\x14" DESCRIPTOR BREAK BREAK "{\"a\":1,\"b\":{\"a\":\"2\"}}");
    SEED("\x0f" PAIR BREAK BREAK "\0\0\0\1\2\0\0\0\3\"a\"");
    SEED("\x04" LOGICAL("bytes", "decimal") BREAK BREAK "-12.5e1");
    SEED("\x04" LOGICAL("fixed", "decimal") BREAK BREAK "0.25");
    SEED("\x04" LOGICAL("bytes", "big-decimal") BREAK BREAK "\x06\x02\x0f\x04");
    SEED("\x04" LOGICAL("fixed", "duration") BREAK BREAK "0123456789ab");
    SEED("\x04" LOGICAL("long", "timestamp-micros") BREAK BREAK "\"2026-03-01T12:30:05Z\"");
#undef SEED
}

/* A filter and a payload. The scanner must call JSON all that jansson does, and the payload's line
 * must be JSON that an import takes. */
static void run_filters(struct slice input)
{
    static const struct parsed_schema none;
    SCRATCH_TEXT(filter) = text_of_piece(take_piece(&input));
    struct pick pick = {.origin = &(struct origin){"t", "t", -1}};
    struct view view = {&pick, {MESSAGE_METADATA__INIT, .payload = input}, .schema = &none};
    struct error error;
    view.message.metadata.producer_name = filter;
    SET(view.message.metadata, partition_key, binary_of(input));
    for (enum term_kind kind = 0; kind < TERM_KINDS; kind++) {
        struct query query = {0};
        if (query_add(&query, kind, filter, &error) == OK)
            query_judge(&query, &view);
        query_free(&query);
    }
    json_auto_t *parsed = json_loadb((const char *)input.data, input.size, JSON_DECODE_ANY, NULL);
    /* jansson takes a NUL after a number or a word for nothing. */
    if (parsed && json_depth(parsed) <= DEEPEST_SCANNED && !memchr(input.data, 0, input.size))
        INVARIANT(json_scan_check(input, &error) == OK);

    SCRATCH_WRITER(out);
    struct line line;
    struct draft draft;
    struct drafting drafting = {&none, true, 0, &view.arena};
    view_write(&view, &(struct line_style){INT64_MAX, .with_payload = true}, &out);
    if (line_parse(json_scan_trim(json_written(&out)), &line, &error) != OK)
        INVARIANT(strstr(error.message, "nesting"));
    else
        INVARIANT(line_to_draft(&line, &drafting, &draft, &error) == OK &&
                  slice_equal(draft.payload, input));
    if (line_parse(json_scan_trim(input), &line, &error) == OK)
        line_to_draft(&line, &drafting, &draft, &error);
    view_free(&view);
}

static void seed_filters(seed_fn *take)
{
    take(slice_of_text(
        "value.a[*].b >= -1.5e3 and not (key = 'k' or value[\"c\\u00e9\"] contains \"x\")" BREAK
        "{\"a\":[{\"b\":2}, null], \"cé\":\"x\\ud83d\\ude00\"}"));
    take(slice_of_text("problem exists or value[1] != true" BREAK "[1, false]"));
    take(slice_of_text(
        "É" BREAK "{\"value\":1,\"payload\":\"MQ==\",\"key\":\"aw==\",\"keyIsBase64\":true,"
        "\"properties\":{\"a\":\"\\u00e9\"},\"eventTime\":\"2026-03-01T12:00:00Z\"}"));
}

/* A form's events, as text. */
struct form_log {
    struct multipart form;
    VEC(uint8_t) events;
};

static enum err log_data(struct multipart *form, struct slice data, UNUSED struct error *error)
{
    vec_append(&container_of(form, struct form_log, form)->events, data.data, data.size);
    return OK;
}

static enum err log_part(struct multipart *form, const char *name, struct error *error)
{
    return log_data(form, slice_of(name, strlen(name) + 1), error);
}

static enum err read_form(struct form_log *log, const char *type, struct slice body, size_t step)
{
    static const struct multipart_handler handler = {log_part, log_data};
    struct error error;
    TRY(multipart_init(&log->form, type, &handler, &error));
    for (size_t at = 0; at < body.size; at += step)
        TRY(multipart_take(&log->form, slice_part(body, at, min(step, body.size - at)), &error));
    return multipart_take(&log->form, (struct slice){0}, &error);
}

/* A content type and a body, which must read the same however it is cut. */
static void run_forms(struct slice input)
{
    SCRATCH_TEXT(type) = text_of_piece(take_piece(&input));
    struct form_log whole = {0}, cut = {0};
    enum err err = read_form(&whole, type, input, input.size);
    INVARIANT(read_form(&cut, type, input, 1) == err);
    INVARIANT(err || slice_equal(slice_of(whole.events.items, whole.events.count),
                                 slice_of(cut.events.items, cut.events.count)));
    multipart_free(&whole.form);
    multipart_free(&cut.form);
    vec_free(&whole.events);
    vec_free(&cut.events);
}

static void seed_forms(seed_fn *take)
{
    take(slice_of_text("multipart/form-data; boundary=\"b\"" BREAK
                       "--b\r\nContent-Disposition: form-data; filename=x; name=\"file\"\r\n\r\n"
                       "jar\r\n--\r\n--b\r\n\r\n{}\r\n--b--\r\n"));
}

const struct target parser_targets[] = {
    {"batches", run_batches, seed_batches}, {"packing", run_packing, seed_packing},
    {"names", run_names, seed_names},       {"conf", run_conf, seed_conf},
    {"schemas", run_schemas, seed_schemas}, {"filters", run_filters, seed_filters},
    {"forms", run_forms, seed_forms},       {0},
};
