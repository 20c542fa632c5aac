/* The versions of a topic's schema. */
#include "admin/pulsar/routes.h"

#include "admin/router/long_reply.h"

#define SCHEMAS_PATH "/admin/v2/schemas/{tenant}/{namespace}/{topic}"

static const struct schema_history *history_of(const struct request *request)
{
    return schemas_history(request->broker->schemas, request->name.base);
}

static enum err not_found(struct request *request)
{
    return request_fail(request, ERR_NOT_FOUND, "Schema not found");
}

static enum err reply_number(struct request *request, int64_t number)
{
    return reply_json(request, json_pack("{sI}", "version", (json_int_t)number));
}

/* Reading */

static json_t *json_of_version(const struct schema_version *version)
{
    const struct definition *definition = &version->definition;
    return json_pack("{sI ss sI so sO}", "version", (json_int_t)version->number, "type",
                     schema_type_name(definition->type), "timestamp",
                     (json_int_t)version->created_ms, "data", definition_text(definition),
                     "properties", definition->properties);
}

/* Replies with the version that the path names, or else with the latest. */
static enum err get_version(struct request *request)
{
    const struct schema_version *version = history_latest(history_of(request));
    if (request_path(request, "version"))
        version = history_version(history_of(request), TRY_PATH_INT(request, "version"));
    return version ? reply_json(request, json_of_version(version)) : not_found(request);
}

struct version_list {
    struct long_reply reply;
    const char *topic;
};

static void write_version(struct long_reply *reply, const struct visit *visit)
{
    const char *topic = container_of(reply, struct version_list, reply)->topic;
    const struct schema_version *version =
        history_version(schemas_history(reply->broker->schemas, topic), visit->number);
    if (version)
        long_reply_write_json(reply, NULL, json_of_version(version));
}

static enum err get_all(struct request *request)
{
    struct version_list *list = long_reply_start(request, sizeof(*list));
    list->topic = arena_copy(&list->reply.arena, request->name.base);
    long_reply_then_write(&list->reply, "{\"getSchemaResponses\":[");
    vec_each(version, &history_of(request)->versions)
        long_reply_then(&list->reply, write_version, (*version)->number);
    long_reply_then_write(&list->reply, "]}");
    return OK;
}

/* Pulsar keeps each version in a ledger of its own, where we have a record. */
static json_t *json_of_place(const struct schema_version *version)
{
    return json_pack("{sI si sI}", "ledgerId", (json_int_t)version->id, "entryId", 0, "version",
                     (json_int_t)version->number);
}

static enum err get_metadata(struct request *request)
{
    const struct schema_version *latest = history_latest(history_of(request));
    if (!latest)
        return reply_empty(request);
    json_t *index = json_array();
    vec_each(version, &history_of(request)->versions)
        json_array_append_new(index, json_of_place(*version));
    return reply_json(request, json_pack("{so so}", "info", json_of_place(latest), "index", index));
}

/* Routes that take a schema */

static enum err read_definition(struct request *request, struct definition *definition)
{
    json_t *body = request->body;
    const char *type = json_text_at(body, "type");
    const char *text = json_text_at(body, "schema");
    if (!type)
        return request_fail(request, ERR_BAD_REQUEST, "The body needs a type, such as AVRO");
    if (!text && json_is_given(json_object_get(body, "schema")))
        return request_fail(request, ERR_BAD_REQUEST,
                            "schema must be a string, with the definition's JSON quoted inside it");
    TRY(json_check_string_map(json_object_get(body, "properties"), "properties", request->error));
    if (!json_is_given(json_object_get(body, "properties")))
        json_put(body, "properties", json_object());

    definition->properties = json_object_get(body, "properties");
    definition->may_be_jackson = request->broker->settings->jackson_schemas;
    TRY(schema_type_parse(type, &definition->type, request->error));
    return definition_read_text(definition, text ? text : "", request->arena, request->error);
}

/* Asks a question about the body's schema. If the answer takes more work than one turn allows, the
 * request comes again. */
static enum err ask(struct request *request)
{
    enum schema_question question = request->route->variant;
    struct schemas *schemas = request->broker->schemas;
    const char *topic = request->name.base;
    enum schema_strategy strategy = schemas_strategy(request->namespace, topic);
    struct definition definition;
    int64_t number;
    TRY(read_definition(request, &definition));
    request->response.repeat = !schemas_prepare(schemas, topic, &definition, strategy, question);
    if (request->response.repeat)
        return OK;
    if (question == SCHEMA_TO_FIND) {
        TRY(history_find(history_of(request), &definition, &number, request->error));
        return reply_number(request, number);
    }
    if (question == SCHEMA_TO_REGISTER) {
        enum err err =
            schemas_register(schemas, topic, &definition, strategy, true, &number, request->error);
        /* Pulsar sends no body here, so Java's applications tell the refusal by their client's own
         * words. */
        if (err == ERR_INCOMPATIBLE_SCHEMA)
            return request_fail(request, err, "%.1000s (HTTP 409)",
                                arena_copy(request->arena, request->error->message));
        TRY(err);
        return reply_json(request, json_pack("{s{sI}}", "version", "version", (json_int_t)number));
    }
    TRY(history_check(history_of(request), &definition, strategy, request->error));
    request->response =
        http_json(202, json_pack("{sb ss}", "compatibility", true, "schemaCompatibilityStrategy",
                                 schema_strategy_names[strategy]));
    return OK;
}

static enum err delete_schema(struct request *request)
{
    int64_t number = NO_SCHEMA_VERSION;
    if (TRY_FLAG(request, "force", false))
        schemas_erase(request->broker->schemas, request->name.base);
    else
        TRY(schemas_delete(request->broker->schemas, request->name.base, &number, request->error));
    return reply_number(request, number);
}

/* clang-format off */
#define EXAMPLE "{\"type\":\"STRING\",\"schema\":\"\",\"properties\":{}}"

const struct route schema_routes[] = {
    {"GET", SCHEMAS_PATH "/schema", OF_TOPIC_NAME, FOR_CLIENT, get_version,
     .summary = "A topic's latest schema"},
    {"GET", SCHEMAS_PATH "/schema/{version}", OF_TOPIC_NAME, FOR_CLIENT, get_version,
     .summary = "One version of a topic's schema"},
    {"GET", SCHEMAS_PATH "/schemas", OF_TOPIC_NAME, FOR_CLIENT, get_all,
     .summary = "Every version of a topic's schema"},
    {"GET", SCHEMAS_PATH "/metadata", OF_TOPIC_NAME, FOR_CLIENT, get_metadata,
     .summary = "The index of a schema's versions"},
    {"POST", SCHEMAS_PATH "/schema", OF_TOPIC_NAME, FOR_PRODUCER, ask, .variant = SCHEMA_TO_REGISTER,
     .summary = "Add a version, if it is new and compatible", .body = EXAMPLE},
    {"POST", SCHEMAS_PATH "/compatibility", OF_TOPIC_NAME, FOR_ADMIN, ask, .variant = SCHEMA_TO_CHECK,
     .summary = "Test a schema against the topic's, without adding it", .body = EXAMPLE},
    {"POST", SCHEMAS_PATH "/version", OF_TOPIC_NAME, FOR_CLIENT, ask, .variant = SCHEMA_TO_FIND,
     .summary = "The version that equals a schema", .body = EXAMPLE},
    {"DELETE", SCHEMAS_PATH "/schema", OF_TOPIC_NAME, FOR_ADMIN, delete_schema, .not_on_shadow = true,
     .summary = "Delete every version of a topic's schema", .query = "force:boolean"},
    {0},
};
/* clang-format on */
