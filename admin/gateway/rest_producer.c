/* The REST producer. Every message of a request is checked before any is sent. */
#include "admin/gateway/routes.h"

#include "admin/gateway/message_json.h"
#include "admin/gateway/publisher.h"
#include "admin/gateway/writer_schema.h"
#include "broker/schema/value.h"
#include "broker/stats/description.h"

#define PRODUCE_PATH "/topics/{domain}/{tenant}/{namespace}/{topic}"

/* Pulsar gives this errorCode to a message that was not stored. */
#define NOT_STORED 2

struct draft {
    MessageMetadata metadata;
    struct slice payload;
};

struct production {
    struct http_task task;
    struct publisher *publisher;
    json_t *results;
    int64_t schema_version;
    size_t unanswered;
};

/* Reading the messages */

static enum err read_draft(struct request *request, const struct parsed_schema *schema,
                           json_t *json, struct draft *draft)
{
    const char *text = json_text_at(json, "payload");
    TRY(message_read(json, request->broker->env->wall_ms, request->arena, &draft->metadata,
                     request->error));
    if (!text)
        return request_fail(request, ERR_BAD_REQUEST, "payload must be given, as a string");
    if (value_encode(schema->parts ? &schema->parts[1] : schema, slice_of_text(text),
                     request->arena, &draft->payload, request->error))
        return error_prefix(request->error, "payload");
    if (!schema->parts)
        return OK;

    /* Under a KEY_VALUE schema the key is encoded too. */
    struct slice key = {0};
    text = json_text_at(json, "key");
    if (text &&
        value_encode(&schema->parts[0], slice_of_text(text), request->arena, &key, request->error))
        return error_prefix(request->error, "key");
    value_add_key(schema, key, request->arena, &draft->metadata, &draft->payload);
    return OK;
}

/* Sending them */

static void on_outcome(void *owner, void *result, const struct outcome *outcome)
{
    struct production *production = owner;
    if (!outcome)
        return;
    if (outcome->error)
        json_put(result, "errorMsg", json_of_text(outcome->error->message));
    else
        json_put(result, "messageId", json_string(message_id_text(outcome->id).text));
    json_put_int(result, "errorCode", outcome->error ? NOT_STORED : 0);
    json_put_int(result, "schemaVersion", 0);
    if (--production->unanswered == 0 && production->task.connection)
        http_task_wake(&production->task);
}

static enum http_progress step(struct http_task *task, struct http_response *response)
{
    const struct production *production = container_of(task, struct production, task);
    if (production->unanswered > 0)
        return HTTP_WAITING;
    *response = http_json(200, json_pack("{sO sI}", "messagePublishResults", production->results,
                                         "schemaVersion", (json_int_t)production->schema_version));
    return HTTP_DONE;
}

static void release(struct http_task *task)
{
    struct production *production = container_of(task, struct production, task);
    publisher_close(production->publisher);
    json_decref(production->results);
    free(production);
}

static enum err send_drafts(struct request *request, struct publisher_options options,
                            const struct draft *drafts, size_t count)
{
    struct production *production = allocate(sizeof(*production));
    *production = (struct production){{.step = step, .release = release},
                                      .results = json_array(),
                                      .schema_version = options.schema_version,
                                      .unanswered = count};
    SCRATCH_DESCRIPTION(description) = description_of_request(request);
    options.description = description;
    options.on_outcome = on_outcome;
    options.owner = production;
    if (publisher_open(request->broker, &request->name, &options, &production->publisher,
                       request->error)) {
        release(&production->task);
        return request->error->code;
    }
    for (size_t i = 0; i < count; i++) {
        json_t *result = json_object();
        json_array_append_new(production->results, result);
        publisher_send(production->publisher, drafts[i].metadata, drafts[i].payload, result);
    }
    return reply_later(request, &production->task);
}

static enum err produce(struct request *request)
{
    struct writer_schema schema __attribute__((cleanup(writer_schema_free))) = {0};
    const json_t *messages = json_object_get(request->body, "messages");
    size_t count = json_array_size(messages);
    struct publisher_options options = {
        .last_sequence_id = -1, .round_robin = true, .timeout_ms = SECONDS(30)};
    if (!json_is_array(messages))
        return request_fail(request, ERR_BAD_REQUEST,
                            "The body must be as {\"messages\": [{\"payload\": \"...\"}]}");
    TRY(message_read_text(request->body, "producerName", &options.name, request->error));
    bool named = options.name && *options.name;

    struct draft *drafts = arena_allocate(request->arena, count * sizeof(*drafts));
    TRY(writer_schema_read(request, &schema));
    bool numbered = false;
    for (size_t i = 0; i < count; i++) {
        if (read_draft(request, &schema.parsed, json_array_get(messages, i), &drafts[i]) != OK)
            return error_prefix(request->error, "messages[%zu]", i);
        numbered |= drafts[i].metadata.sequence_id > 0;
    }
    TRY(writer_schema_admit(request, &schema, &options.schema_version));
    /* Requests may overlap, and only deduplication needs the very name. */
    options.name = named ? options.name : "RestProducer";
    options.name_is_stem = !named || !numbered;
    return send_drafts(request, options, drafts, count);
}

static enum err produce_to_partition(struct request *request)
{
    int64_t partition = TRY_PATH_INT(request, "partition");
    if (!request->family->partitioned || partition < 0 ||
        partition >= family_partitions(request->family))
        return request_fail(request, ERR_NOT_FOUND, "%s has no partition %" PRId64,
                            request->name.full, partition);
    SCRATCH_TEXT(name) = topic_name_of_partition(request->name.base, partition);
    enum err err = topic_name_parse(name, request->arena, &request->name, request->error);
    return err ? err : produce(request);
}

#define EXAMPLE "{\"messages\":[{\"payload\":\"Hello\",\"key\":\"k\",\"properties\":{}}]}"

/* clang-format off */
const struct route produce_routes[] = {
    {"POST", PRODUCE_PATH, OF_TOPIC_NAME, FOR_PRODUCER, produce,
     .summary = "Publish messages", .body = EXAMPLE},
    {"POST", PRODUCE_PATH "/partitions/{partition}", OF_FAMILY, FOR_PRODUCER, produce_to_partition,
     .summary = "Publish messages to one partition", .body = EXAMPLE},
    {0},
};
/* clang-format on */
