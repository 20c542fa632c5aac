/* The producer endpoint: each text is a message, and gets one answer. */
#include "admin/gateway/websocket/routes.h"

#include "admin/gateway/message_json.h"
#include "admin/gateway/publisher.h"
#include "base/base64.h"
#include "proto/compression.h"

/* These are Pulsar's numbers, which go out as "send-error:N". */
enum send_error {
    SEND_BAD_JSON = 3,
    SEND_BAD_PAYLOAD = 7,
    SEND_FAILED = 8,
};

struct ws_producer {
    struct broker *broker;
    struct web_socket *socket;
    struct publisher *publisher;
    int compression;

    /* A client that encrypts gives these keys, which go into each message's metadata. */
    json_t *key_json;
    struct arena key_memory;
    EncryptionKeys **keys;
    size_t key_count;
};

/* Takes the references to `fields` and `context`. */
static void answer(struct ws_producer *producer, json_t *fields, json_t *context)
{
    json_put(fields, "context", context);
    json_put_int(fields, "errorCode", 0);
    json_put_int(fields, "schemaVersion", 0);
    web_socket_reply(producer->socket, fields);
}

static void refuse(struct ws_producer *producer, enum send_error code, const char *message,
                   json_t *context)
{
    answer(producer,
           json_pack("{ss so}", "result", text_short("send-error:%d", code).text, "errorMsg",
                     json_of_text(message)),
           context);
}

static void on_outcome(void *owner, void *context, const struct outcome *outcome)
{
    struct ws_producer *producer = owner;
    if (!outcome) {
        json_decref(context);
        return;
    }
    SCRATCH_ARENA(arena);
    if (outcome->error)
        refuse(producer, SEND_FAILED, outcome->error->message, context);
    else
        answer(producer,
               json_pack("{ss ss}", "result", "ok", "messageId",
                         message_id_to_base64(outcome->id, &arena)),
               context);
    web_socket_hold(producer->socket, publisher_is_behind(producer->publisher));
}

static enum err read_base64(const json_t *json, const char *key, struct arena *arena,
                            struct slice *bytes, struct error *error)
{
    const char *text = json_text_at(json, key);
    if (!text || !base64_parse(text, arena, bytes))
        return error_set(error, ERR_BAD_REQUEST, "%s must be a string of base64", key);
    return OK;
}

/* Reads how the client has compressed and encrypted the payload. */
static enum err read_encryption(const struct ws_producer *producer, const json_t *json,
                                struct arena *arena, MessageMetadata *metadata, struct error *error)
{
    int compression = COMPRESSION_TYPE__NONE;
    int64_t plain_size = -1;
    struct slice parameter = {0};
    if (json_is_given(json_object_get(json, "encryptionParam")))
        TRY(read_base64(json, "encryptionParam", arena, &parameter, error));
    TRY(json_read_at(choice, json, "compressionType", compression_names, &compression, error));
    TRY(json_read_at(int, json, "uncompressedMessageSize", 0, INT32_MAX, &plain_size, error));
    if (compression != COMPRESSION_TYPE__NONE && plain_size < 0)
        return error_set(error, ERR_BAD_REQUEST, "compressionType needs uncompressedMessageSize");
    if (plain_size >= 0) {
        SET(*metadata, compression, compression);
        SET(*metadata, uncompressed_size, plain_size);
    }
    if (parameter.size > 0)
        SET(*metadata, encryption_param,
            ((ProtobufCBinaryData){parameter.size, (uint8_t *)parameter.data}));
    metadata->encryption_keys = producer->keys;
    metadata->n_encryption_keys = producer->key_count;
    return OK;
}

static enum err publish(struct ws_producer *producer, json_t *json, struct arena *arena,
                        struct error *error)
{
    MessageMetadata metadata;
    struct slice payload;
    TRY(read_base64(json, "payload", arena, &payload, error));
    TRY(message_read(json, producer->broker->env->wall_ms, arena, &metadata, error));
    if (producer->key_count > 0) {
        TRY(read_encryption(producer, json, arena, &metadata, error));
    } else if (producer->compression != COMPRESSION_TYPE__NONE) {
        SET(metadata, compression, producer->compression);
        SET(metadata, uncompressed_size, payload.size);
        payload = compression_encode(producer->compression, payload, arena);
    }
    publisher_send(producer->publisher, metadata, payload,
                   json_incref(json_object_get(json, "context")));
    web_socket_hold(producer->socket, publisher_is_behind(producer->publisher));
    return OK;
}

static void on_text(void *owner, json_t *json, const char *problem)
{
    struct ws_producer *producer = owner;
    SCRATCH_ARENA(arena);
    struct error error;
    json_t *context = json_object_get(json, "context");
    /* Pulsar reads a context of any scalar type as its text. */
    if (json_is_given(context) && !json_is_string(context)) {
        SCRATCH_TEXT(text) = json_to_text(context);
        json_put(json, "context", context = json_string(text));
    }
    if (!json)
        refuse(producer, SEND_BAD_JSON, problem, NULL);
    else if (publish(producer, json, &arena, &error) != OK)
        refuse(producer, SEND_BAD_PAYLOAD, error.message, json_incref(context));
}

static void on_end(void *owner)
{
    struct ws_producer *producer = owner;
    publisher_close(producer->publisher);
    json_decref(producer->key_json);
    arena_free(&producer->key_memory);
    free(producer);
}

/* Opening */

static enum err read_keys(struct ws_producer *producer, const char *text, struct error *error)
{
    struct arena *arena = &producer->key_memory;
    struct slice decoded;
    if (base64_parse(text, arena, &decoded))
        producer->key_json = json_loadb((const char *)decoded.data, decoded.size, 0, NULL);
    if (json_object_size(producer->key_json) == 0)
        return error_set(error, ERR_BAD_REQUEST,
                         "The broker holds no keys to encrypt with. A client that encrypts gives "
                         "encryptionKeys as the base64 of {\"name\": {\"keyValue\": ...}}");
    producer->keys =
        arena_allocate(arena, json_object_size(producer->key_json) * sizeof(EncryptionKeys *));
    const char *name;
    json_t *given;
    json_object_foreach(producer->key_json, name, given) {
        struct slice value;
        json_t *metadata = json_object_get(given, "metadata");
        TRY(read_base64(given, "keyValue", arena, &value, error));
        TRY(json_check_string_map(metadata, "A key's metadata", error));
        EncryptionKeys *key = producer->keys[producer->key_count++] =
            arena_allocate(arena, sizeof(*key));
        encryption_keys__init(key);
        key->key = (char *)name;
        key->value = (ProtobufCBinaryData){value.size, (uint8_t *)value.data};
        key->metadata = properties_of_json(metadata, arena, &key->n_metadata);
    }
    return OK;
}

static enum err read_options(struct request *request, struct ws_producer *producer,
                             struct publisher_options *options)
{
    static const char *const schemes[] = {"JavaStringHash", "Murmur3_32Hash", NULL};
    static const char *const modes[] = {"SinglePartition", "RoundRobinPartition", "CustomPartition",
                                        NULL};
    options->murmur_hash = TRY_CHOICE(request, "hashingScheme", schemes, 0) == 1;
    options->round_robin = TRY_CHOICE(request, "messageRoutingMode", modes, 0) == 1;
    producer->compression =
        TRY_CHOICE(request, "compressionType", compression_names, COMPRESSION_TYPE__NONE);
    options->last_sequence_id = TRY_INT(request, "initialSequenceId", -1);
    options->timeout_ms = TRY_COUNT(request, "sendTimeoutMillis", SECONDS(30));
    /* Group commit does what batching would, so the parameters of batching are only checked. */
    (void)TRY_FLAG(request, "batchingEnabled", false);
    (void)TRY_COUNT(request, "batchingMaxMessages", 0);
    (void)TRY_COUNT(request, "batchingMaxPublishDelay", 0);
    (void)TRY_COUNT(request, "maxPendingMessages", 0);
    if (request_query(request, "encryptionKeys"))
        TRY(read_keys(producer, ws_query_base64(request, "encryptionKeys"), request->error));
    options->name = request_query(request, "producerName");
    options->encrypted = producer->key_count > 0;
    return OK;
}

static enum err open_publisher(struct request *request, struct ws_producer *producer)
{
    struct broker *broker = producer->broker = request->broker;
    SCRATCH_DESCRIPTION(description) =
        description_new(request->http->stream, WS_CLIENT_VERSION, request->identity.role, NULL);
    struct publisher_options options = {.description = description,
                                        .stream = request->http->stream,
                                        .on_outcome = on_outcome,
                                        .owner = producer};
    struct family *family;
    TRY(read_options(request, producer, &options));
    TRY(family_obtain(request->registry, &request->name, true, &family, request->error));
    struct policies policies = family_resolve(family);
    TRY(schemas_admit_writer(broker->schemas, family->name, &policies, NULL,
                             &options.schema_version, request->error));
    TRY(publisher_open(broker, &request->name, &options, &producer->publisher, request->error));
    return publisher_connect(producer->publisher, request->error);
}

enum err ws_open_producer(struct request *request)
{
    TRY(web_socket_check(request));
    static const struct web_socket_handler handler = {on_text, .on_end = on_end};
    struct ws_producer *producer = NEW(struct ws_producer);
    enum err err = open_publisher(request, producer);
    if (err)
        on_end(producer);
    else
        producer->socket = web_socket_accept(request, &handler, producer);
    return err;
}
