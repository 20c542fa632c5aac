/* An import sends lines of JSON as messages. It goes through them twice, a part in each turn: first
 * to check them all, and then to send them. In between it registers the schemas that they bring. */
#include "admin/messages/routes.h"

#include "admin/gateway/publisher.h"
#include "admin/messages/line.h"
#include "admin/messages/task.h"
#include "base/json_scan.h"
#include "base/turn.h"

#define LARGEST_IMPORT (96 * MIB)
#define MOST_SCHEMA_BYTES (4 * MIB)
#define MOST_IDS 1000

/* This is the most that sending adds: a producer's name, a number, a time and a schema version. */
#define ADDED_METADATA 48

/* A writer is a schema, under the version by which the lines name it. */
struct writer {
    int64_t version;
    bool brought; /* by a line, and so the topic may know it by another version */
    struct definition definition;
    struct parsed_schema parsed;
    int64_t registered;
    uint8_t wire[SCHEMA_VERSION_WIDTH];
};

struct import {
    struct message_task task;
    enum {
        CHECKING,
        REGISTERING,
        SENDING
    } stage;
    struct slice body, rest;
    int64_t first_line, line_number; /* for errors */
    bool checks;
    int64_t own_limit; /* the topic's maxMessageSize, or 0 */

    VEC(struct writer *) writers; /* by version */
    int64_t schema_bytes;
    int64_t topic_latest, usual_version; /* the second is for lines that name none */
    size_t registered;

    struct description *description;
    struct publisher *publisher;
    int64_t begun, answered, sent;
    json_t *ids;
    struct error failure;
};

/* A send's tag. */
struct sending {
    int64_t line_number, place;
};

/* Schemas */

static struct writer *find_writer(const struct import *import, int64_t version, size_t *place)
{
    *place = bisect(at, 0, import->writers.count, import->writers.items[at]->version < version);
    struct writer *writer = *place < import->writers.count ? import->writers.items[*place] : NULL;
    return writer && writer->version == version ? writer : NULL;
}

static enum err add_writer(struct import *import, size_t place, int64_t version,
                           const struct definition *definition, struct error *error)
{
    struct writer *writer = NEW(struct writer);
    writer->version = writer->registered = version;
    vec_insert(&import->writers, place, writer);
    if (!definition)
        return OK;
    writer->definition = definition_copy(definition, &import->task.arena);
    import->schema_bytes += KIB + definition_size(definition);
    if (import->schema_bytes > MOST_SCHEMA_BYTES)
        return error_set(error, ERR_TOO_LARGE, "the schemas of an import may take at most 4 MiB");
    return schema_parse(&writer->definition, &writer->parsed, error);
}

/* The messages of a version that was deleted before their export go without a schema. */
static enum err read_deleted_schema(struct import *import, int64_t version, struct error *error)
{
    size_t place;
    if (find_writer(import, version, &place))
        return OK;
    TRY(add_writer(import, place, version, NULL, error));
    import->writers.items[place]->registered = NO_SCHEMA_VERSION;
    return OK;
}

static enum err read_schema(struct import *import, struct slice text, struct error *error)
{
    SCRATCH_ARENA(arena);
    json_auto_t *json = json_loadb((const char *)text.data, text.size, 0, NULL);
    int64_t version = -1;
    size_t place;
    TRY(json_read_at(int, json, "version", 0, INT64_MAX, &version, error));
    if (version >= 0 && json_is_true(json_object_get(json, "deleted")))
        return read_deleted_schema(import, version, error);
    if (version < 0 || !json_text_at(json, "type"))
        return error_set(error, ERR_BAD_REQUEST, "a schema needs a version and a type");
    TRY(json_check_string_map(json_object_get(json, "properties"), "properties", error));
    if (!json_is_given(json_object_get(json, "properties")))
        json_put(json, "properties", json_object());
    struct definition definition = {.properties = json_object_get(json, "properties"),
                                    .may_be_jackson =
                                        import->task.broker->settings->jackson_schemas};
    TRY(schema_type_parse(json_text_at(json, "type"), &definition.type, error));
    TRY(definition_read_text(&definition, json_text_at(json, "data") ?: "", &arena, error));

    import->usual_version = version;
    const struct writer *known = find_writer(import, version, &place);
    if (known && (known->definition.type != definition.type ||
                  !slice_equal(known->definition.data, definition.data)))
        return error_set(error, ERR_BAD_REQUEST,
                         "version %" PRId64 " has stood for another schema in an earlier line",
                         version);
    if (known)
        return OK;
    TRY(add_writer(import, place, version, &definition, error));
    import->writers.items[place]->brought = true;
    return OK;
}

static enum err writer_of(struct import *import, struct slice given, struct writer **writer,
                          struct error *error)
{
    int64_t version = given.size == 0 ? import->usual_version : NO_SCHEMA_VERSION;
    if (given.size > 0 && !slice_is(given, "null") &&
        (!text_to_int(text_short("%.*s", (int)min(given.size, 30), given.data).text, &version) ||
         version < 0))
        return error_set(error, ERR_BAD_REQUEST, "schemaVersion must be a version, or null");
    size_t place;
    if (!find_writer(import, version, &place)) {
        const char *topic = import->task.name.base;
        const struct schema_version *own =
            history_version(schemas_history(import->task.broker->schemas, topic), version);
        if (!own && version != NO_SCHEMA_VERSION)
            return error_set(error, ERR_NOT_FOUND, "%s has no schemaVersion %" PRId64, topic,
                             version);
        TRY(add_writer(import, place, version, own ? &own->definition : NULL, error));
    }
    *writer = import->writers.items[place];
    return OK;
}

/* Registers the schemas as a producer would, the oldest first, while the turn has time. */
static enum err register_schemas(struct import *import, struct error *error)
{
    struct broker *broker = import->task.broker;
    struct family *family;
    TRY(family_obtain(&broker->registry, &import->task.name, true, &family, error));
    struct policies policies = family_resolve(family);
    for (; import->registered < import->writers.count; import->registered++) {
        struct writer *writer = import->writers.items[import->registered];
        const struct definition *definition = writer->brought ? &writer->definition : NULL;
        if (!turn_has_time(broker->env) ||
            (definition && !schemas_prepare(broker->schemas, family->name, definition,
                                            policies.schema_strategy, SCHEMA_TO_REGISTER)))
            return OK;
        if (definition || writer->registered == NO_SCHEMA_VERSION)
            TRY(schemas_admit_writer(broker->schemas, family->name, &policies, definition,
                                     &writer->registered, error));
    }
    return OK;
}

/* Messages */

static void on_outcome(void *owner, void *tag, const struct outcome *outcome)
{
    struct import *import = owner;
    struct sending *sending = tag;
    if (outcome && !outcome->error) {
        import->sent++;
        json_array_set_new(import->ids, sending->place,
                           json_string(message_id_text(outcome->id).text));
    } else if (outcome && !import->failure.code) {
        import->failure = *outcome->error;
        error_prefix(&import->failure, "line %" PRId64, sending->line_number);
    }
    import->answered++;
    message_task_wake(&import->task);
    free(sending);
}

static void send_draft(struct import *import, struct writer *writer, struct draft *draft,
                       int partition)
{
    struct sending *sending = allocate(sizeof(*sending));
    *sending = (struct sending){import->line_number, import->begun++};
    if (sending->place < MOST_IDS)
        json_array_append_new(import->ids, json_null());
    if (writer->registered != NO_SCHEMA_VERSION)
        SET(draft->metadata, schema_version,
            schema_version_encode(writer->registered, writer->wire));
    publisher_send_to(import->publisher, partition, draft->metadata, draft->payload, sending);
}

/* A large payload goes in chunks, which the topic's own limit spares. Each has all the metadata. */
static enum err check_size(const struct import *import, const struct draft *draft,
                           struct error *error)
{
    int64_t frame = import->task.broker->settings->max_message_size;
    int64_t head = (int64_t)message_head_size(&draft->metadata) + ADDED_METADATA;
    int64_t size = head + (int64_t)draft->payload.size;
    bool chunked = size > frame && import->task.name.persistent && head <= frame / 2;
    int64_t limit = import->own_limit > 0 ? min(import->own_limit, frame) : frame;
    if (!chunked && size > limit)
        return error_set(
            error, ERR_TOO_LARGE,
            "with its metadata, the message exceeds the topic's limit of %" PRId64 " bytes", limit);
    return OK;
}

/* Clients hash keys in several ways, so a message that returns to its topic keeps its partition. */
static int former_partition(const struct import *import, const struct line *line,
                            struct arena *arena)
{
    struct topic_name name;
    struct slice text = json_scan_first(line->topic) == '"' ? json_scan_string(line->topic, arena)
                                                            : slice_of_text("");
    bool same = topic_name_parse(arena_text(arena, (const char *)text.data, text.size), arena,
                                 &name, &(struct error){0}) == OK &&
                text_equal(name.base, import->task.name.base);
    return same ? name.partition : -1;
}

static enum err take_line(struct import *import, struct slice text, struct error *error)
{
    SCRATCH_ARENA(arena);
    struct line line;
    struct writer *writer = NULL;
    struct draft draft;
    if (text.size == 0)
        return OK;
    TRY(line_parse(text, &line, error));
    if (line.remark.size > 0)
        return OK;
    if (line.schema.size > 0)
        return read_schema(import, line.schema, error);
    TRY(writer_of(import, line.schema_version, &writer, error));
    struct drafting drafting = {&writer->parsed, import->checks && import->stage == CHECKING,
                                import->task.broker->env->wall_ms, &arena};
    TRY(line_to_draft(&line, &drafting, &draft, error));
    if (import->stage != SENDING)
        return check_size(import, &draft, error);
    send_draft(import, writer, &draft, former_partition(import, &line, &arena));
    return OK;
}

static bool may_go_on(const struct import *import)
{
    return import->rest.size > 0 && !import->failure.code &&
           !(import->publisher && publisher_is_behind(import->publisher));
}

static enum err take_lines(struct import *import, struct error *error)
{
    while (may_go_on(import) && turn_has_time(import->task.broker->env)) {
        const uint8_t *end = memchr(import->rest.data, '\n', import->rest.size);
        size_t size = end ? (size_t)(end - import->rest.data) + 1 : import->rest.size;
        struct slice text = json_scan_trim(slice_without_bom(slice_part(import->rest, 0, size)));
        import->rest = slice_from(import->rest, size);
        import->line_number++;
        if (take_line(import, text, error) != OK)
            return error_prefix(error, "line %" PRId64, import->line_number);
    }
    return OK;
}

/* Stages */

static void rewind_lines(struct import *import)
{
    import->rest = import->body;
    import->line_number = import->first_line - 1;
    import->usual_version = import->topic_latest;
}

static enum err begin_sending(struct import *import, struct error *error)
{
    struct publisher_options options = publisher_options_for_tool("geminga-import");
    options.description = import->description;
    options.on_outcome = on_outcome;
    options.owner = import;
    import->stage = SENDING;
    rewind_lines(import);
    return publisher_open(import->task.broker, &import->task.name, &options, &import->publisher,
                          error);
}

static enum err conclude(struct import *import, struct error *error)
{
    if (import->failure.code)
        return error_set(error, import->failure.code, "%.900s. %" PRId64 " messages have been sent",
                         import->failure.message, import->sent);
    struct json_writer *out = &import->task.out;
    SCRATCH_TEXT(ids) = json_to_text(import->ids);
    json_write_bare(out, "{");
    json_write_int_at(out, "sent", import->sent);
    json_write_bare(json_write_at(out, "ids"), ids);
    json_write_end(out, "}");
    import->task.done = true;
    return OK;
}

static enum err proceed(struct message_task *task, struct error *error)
{
    struct import *import = container_of(task, struct import, task);
    if (import->stage == CHECKING) {
        TRY(take_lines(import, error));
        import->stage = import->rest.size > 0 ? CHECKING : REGISTERING;
    }
    if (import->stage == REGISTERING) {
        TRY(register_schemas(import, error));
        if (import->registered == import->writers.count)
            TRY(begin_sending(import, error));
    }
    if (import->stage == SENDING)
        TRY(take_lines(import, error));
    if (import->stage != SENDING || may_go_on(import))
        message_task_wake(task);
    else if (import->answered == import->begun)
        return conclude(import, error);
    return OK;
}

/* The request */

static void release(struct message_task *task)
{
    struct import *import = container_of(task, struct import, task);
    publisher_close(import->publisher);
    description_release(import->description);
    vec_each(writer, &import->writers) {
        schema_free(&(*writer)->parsed);
        json_decref((*writer)->definition.properties);
        free(*writer);
    }
    vec_free(&import->writers);
    json_decref(import->ids);
    slice_release(import->body);
}

static enum err prepare(struct message_task *task, struct request *request)
{
    struct import *import = container_of(task, struct import, task);
    const struct schema_version *latest =
        history_latest(schemas_history(request->broker->schemas, request->name.base));
    import->checks = TRY_FLAG(request, "check", true);
    import->first_line = clamp(TRY_INT(request, "firstLine", 1), INT32_MIN, INT64_MAX / 2);
    if (request->http->body.size == 0)
        return request_fail(request, ERR_BAD_REQUEST,
                            "The body must have lines such as {\"value\": \"Hello\"}");
    if (request->http->body.size > 1 && request->http->body.data[0] >= 0xfe)
        return request_fail(request, ERR_BAD_REQUEST,
                            "The lines seem to be UTF-16. Save them as UTF-8");
    task->content_type = "application/json";
    task->release = release;
    import->body = slice_keep(request->http->body);
    import->topic_latest = latest ? latest->number : NO_SCHEMA_VERSION;
    const struct family *family = map_get(&request->registry->families, request->name.base);
    import->own_limit = family ? family_resolve(family).max_message_size : 0;
    import->ids = json_array();
    import->description = description_of_request(request);
    rewind_lines(import);
    return OK;
}

static enum err start(struct request *request)
{
    return message_task_start(request, sizeof(struct import), prepare, proceed);
}

/* clang-format off */
const struct route import_routes[] = {
    {"POST", OWN_TOPIC_PATH "/import", OF_TOPIC_NAME, FOR_PRODUCER, start, .raw_body = true,
     .largest_body = LARGEST_IMPORT, .query = "check:boolean firstLine:integer",
     .summary = "Send lines of JSON as messages: all of them or, if one does not suit its schema, none",
     .body = "{\"value\":\"Hello\",\"key\":\"k\",\"properties\":{}}"},
    {0},
};
/* clang-format on */
