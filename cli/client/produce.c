#include "base/base64.h"
#include "base/file.h"
#include "cli/client/codec.h"
#include "cli/client/session.h"
#include "cli/client/source.h"
#include "cli/common/command.h"
#include "proto/properties.h"

#define MOST_UNCONFIRMED 1000

enum pairing {
    PAIRING_NONE,
    PAIRING_SEPARATED,
    PAIRING_INLINE,
};

struct produce_options {
    struct session_options session;
    struct texts messages, files, properties;
    char *separator, *key, *pair_key, *pair_key_file, *key_schema, *value_schema;
    int pairing;
    int64_t times;
    double rate;
    bool chunking, local_only, unbatched;
};

#define OPTION(...) FLAG_OF(struct produce_options, __VA_ARGS__)

/* clang-format off */
static const struct option flags[] = {
    {OPTION("--messages", "-m", TEXTS, messages, NULL), .summary = "Messages, cut at each separator. May be repeated"},
    {OPTION("--separator", "-s", TEXT, separator, ","), .summary = "A regular expression. An empty one cuts nothing"},
    {OPTION("--files", "-f", TEXTS, files, NULL), .summary = "Files, separated by commas, each one message. - is standard input"},
    {OPTION("--num-produce", "-n", INT, times, "1"), .min = 1, .max = INT32_MAX, .summary = "How many times to send them"},
    {OPTION("--rate", "-r", REAL, rate, "0"), .max = INT32_MAX, .summary = "Messages per second. 0 is no limit"},
    {OPTION("--key", "-k", TEXT, key, NULL), .summary = "Their key, which also chooses the partition"},
    {OPTION("--properties", "-p", TEXTS, properties, NULL), .summary = "Their properties, as key=value, separated by commas"},
    {OPTION("--chunking", "-c", BOOL, chunking, NULL), .summary = "Send a message that is too large in chunks"},
    {OPTION("--disable-replication", "-dr", BOOL, local_only, NULL), .summary = "Keep them in this cluster"},
    {OPTION("--disable-batching", "-db", BOOL, unbatched, NULL), .summary = "Accepted; each message is always sent by itself"},
    {OPTION("--value-schema", "-vs", TEXT, value_schema, "bytes"),
     .summary = "bytes, string, json:DEFINITION or avro:DEFINITION. Avro is typed as JSON"},
    {OPTION("--key-value-encoding-type", "-kvet", CHOICE, pairing, "none"),
     .choices = (const char *const[]){"none", "separated", "inline", NULL}, .summary = "Use a KeyValue schema"},
    {OPTION("--key-schema", "-ks", TEXT, key_schema, "string"), .summary = "The schema of its key"},
    {OPTION("--key-value-key", "-kvk", TEXT, pair_key, NULL), .summary = "Its key, if not --key"},
    {OPTION("--key-value-key-file", "-kvkf", TEXT, pair_key_file, NULL), .summary = "Or a file that holds its key"},
    SESSION_FLAGS,
    {0},
};
/* clang-format on */

static const char usage[] =
    "Usage: geminga client produce [OPTIONS] TOPIC\n\n"
    "Publishes messages, and waits for their receipts. Without --messages or --files, each line\n"
    "of standard input is a message.\n\n"
    "  geminga client produce my-topic -m hello,world -k greeting -p lang=en\n"
    "  tail -f app.log | geminga client produce logs\n";

struct producer {
    struct produce *produce;
    char *name;
    ProtobufCBinaryData schema_version;
    int64_t next_sequence_id;
};

struct produce {
    struct run run;
    struct produce_options options;
    struct source source;
    struct codec codec;
    struct slice pair_key;
    MessageMetadata shared; /* what every message has */
    VEC(Property *) properties;
    VEC(struct producer *) producers; /* by partition */
    int64_t first_partition;
    int64_t made, produced;
    VEC(bool) unconfirmed; /* for each send, whether it completes a message */
    struct arena lasting, scratch;
    struct error failure;
};

static struct produce *produce_of(struct run *run)
{
    return container_of(run, struct produce, run);
}

/* From the flags */

static enum err read_properties(struct produce *produce, char *rest, struct error *error)
{
    /* A comma starts another property only if an equals sign follows it. */
    while (rest) {
        const char *key = strsep(&rest, "="), *value = rest;
        if (!value || !*key)
            return error_set(error, ERR_BAD_REQUEST, "--properties takes key=value, not '%s'", key);
        char *comma = strchr(rest, ',');
        while (comma && comma[1 + strcspn(comma + 1, ",=")] != '=')
            comma = strchr(comma + 1, ',');
        rest = comma ? (*comma = '\0', comma + 1) : NULL;
        vec_push(&produce->properties, property_new(key, value, &produce->lasting));
    }
    return OK;
}

static enum err read_pair_key(struct produce *produce, struct error *error)
{
    const struct produce_options *options = &produce->options;
    const char *typed = options->pair_key ? options->pair_key : options->key;
    if (options->pair_key || !options->pair_key_file)
        return typed ? codec_encode(produce->codec.key, slice_of_text(typed), &produce->lasting,
                                    &produce->pair_key, error)
                     : OK;
    char *content;
    size_t size;
    TRY(file_read(options->pair_key_file, &content, &size, error));
    produce->pair_key = slice_of(arena_text(&produce->lasting, content, size), size);
    free(content);
    return OK;
}

static enum err read_schema_and_key(struct produce *produce, struct error *error)
{
    const struct produce_options *options = &produce->options;
    struct codec *codec = &produce->codec;
    if (options->pairing != PAIRING_NONE)
        *codec = (struct codec){SCHEMA__TYPE__KeyValue, .key = NEW(struct codec),
                                .value = NEW(struct codec),
                                .separated = options->pairing == PAIRING_SEPARATED};
    if (codec_from_flag(codec->value ? codec->value : codec, options->value_schema, error) != OK)
        return error_prefix(error, "--value-schema");
    if (!codec->key) {
        if (options->pair_key || options->pair_key_file)
            return error_set(error, ERR_BAD_REQUEST,
                             "--key-value-key needs --key-value-encoding-type");
        if (options->key && *options->key)
            SET(produce->shared, partition_key, binary_of(slice_of_text(options->key)));
        return OK;
    }
    if (codec_from_flag(codec->key, options->key_schema, error) != OK)
        return error_prefix(error, "--key-schema");
    TRY(read_pair_key(produce, error));
    if (codec->separated && produce->pair_key.data) {
        const char *encoded = base64_encode(produce->pair_key, &produce->lasting);
        SET(produce->shared, partition_key, binary_of(slice_of_text(encoded)));
        SET(produce->shared, partition_key_b64_encoded, true);
    } else if (codec->separated) {
        SET(produce->shared, null_partition_key, true);
    }
    return OK;
}

static const struct codec *value_codec(const struct produce *produce)
{
    return produce->codec.value ? produce->codec.value : &produce->codec;
}

static enum err read_flags(struct produce *produce, struct error *error)
{
    static char *local_only[] = {"__local__"};
    struct produce_options *options = &produce->options;
    produce->shared = (MessageMetadata)MESSAGE_METADATA__INIT;
    TRY(read_schema_and_key(produce, error));
    vec_each(text, &options->properties.list)
        TRY(read_properties(produce, *text, error));
    produce->shared.properties = produce->properties.items;
    produce->shared.n_properties = produce->properties.count;
    produce->shared.replicate_to = local_only;
    produce->shared.n_replicate_to = options->local_only;

    produce->source.times = options->times;
    vec_each(text, &options->messages.list)
        TRY(source_add_text(&produce->source, *text, options->separator, error));
    /* One bad message sends none. */
    vec_each(body, &produce->source.list) {
        TRY(codec_encode(value_codec(produce), body->bytes, &produce->lasting, &body->bytes,
                         error));
        body->encoded = true;
    }
    vec_each(paths, &options->files.list)
        for (char *rest = *paths; rest;)
            TRY(source_add_file(&produce->source, strsep(&rest, ","), error));
    return OK;
}

/* Sending */

static void on_producer_open(void *context, const struct frame *reply, const char *refusal)
{
    struct producer *producer = context;
    struct produce *produce = producer->produce;
    produce->run.opening--;
    if (refusal || reply->type != COMMAND_TYPE__PRODUCER_SUCCESS) {
        run_fail(&produce->run, "%s", refusal ? refusal : "The broker's answer makes no sense");
        return;
    }
    const CommandProducerSuccess *success = reply->command;
    ProtobufCBinaryData version = success->schema_version;
    producer->name =
        arena_text(&produce->lasting, success->producer_name, strlen(success->producer_name));
    producer->next_sequence_id = success->last_sequence_id + 1;
    if (version.len > 0 && produce->codec.type != SCHEMA__TYPE__None)
        producer->schema_version = binary_of(slice_of(
            arena_text(&produce->lasting, (char *)version.data, version.len), version.len));
}

static void open_producer(struct run *run, const char *topic)
{
    struct produce *produce = produce_of(run);
    struct producer *producer = arena_allocate(&produce->lasting, sizeof(*producer));
    *producer = (struct producer){.produce = produce};
    CommandProducer command = COMMAND_PRODUCER__INIT;
    command.topic = (char *)topic;
    command.producer_id = produce->producers.count;
    command.schema = codec_schema(&produce->codec, &produce->scratch);
    command.request_id = client_request(session_client(run), on_producer_open, producer);
    SET(command, user_provided_producer_name, false);
    run->opening++;
    vec_push(&produce->producers, producer);
    frame_write(session_client(run)->stream, COMMAND_TYPE__PRODUCER, &command);
    arena_reset(&produce->scratch);
}

static enum err send_message(struct produce *produce, struct slice payload, struct error *error)
{
    struct client *client = session_client(&produce->run);
    MessageMetadata metadata = produce->shared;
    size_t partition = (metadata.has_partition_key ? key_java_hash(metadata.partition_key)
                                                   : produce->first_partition + produce->made) %
                       produce->producers.count;
    struct producer *producer = produce->producers.items[partition];
    metadata.producer_name = producer->name;
    metadata.sequence_id = producer->next_sequence_id++;
    metadata.publish_time = produce->run.env->wall_ms;
    SET(metadata, uncompressed_size, payload.size);
    if (producer->schema_version.len > 0)
        SET(metadata, schema_version, producer->schema_version);

    struct short_text uuid = text_short("%.40s-%" PRIu64, producer->name, metadata.sequence_id);
    int64_t size = (int64_t)payload.size;
    int64_t room = client->max_message_size - message_head_size(&metadata);
    if (size > room) {
        room -= 2 * sizeof(uuid); /* for the fields of a chunk */
        if (!produce->options.chunking || room <= 0)
            return error_set(error, ERR_TOO_LARGE,
                             "A message of %" PRId64
                             " bytes is over the broker's maxMessageSize. Try --chunking",
                             size);
        metadata.uuid = uuid.text;
        SET(metadata, num_chunks_from_msg, (size + room - 1) / room);
        SET(metadata, total_chunk_msg_size, size);
        metadata.has_chunk_id = true;
    }
    int64_t at = 0;
    do {
        client_send(client, partition, &metadata, slice_part(payload, at, min(room, size - at)));
        metadata.chunk_id++;
        at += room;
        vec_push(&produce->unconfirmed, at >= size);
    } while (at < size);
    produce->made++;
    return OK;
}

static enum err send_what_is_due(struct produce *produce, struct error *error)
{
    struct run *run = &produce->run;
    while (!run->ending && produce->unconfirmed.count < MOST_UNCONFIRMED &&
           stream_is_writable(session_client(run)->stream) &&
           session_is_due(run, produce->options.rate, produce->made)) {
        struct body body;
        arena_reset(&produce->scratch);
        TRY(source_next(&produce->source, run->env, &body, error));
        if (!body.bytes.data)
            break;
        if (!body.encoded)
            TRY(codec_encode(value_codec(produce), body.bytes, &produce->scratch, &body.bytes,
                             error));
        if (produce->options.pairing == PAIRING_INLINE)
            body.bytes = pair_join(produce->pair_key, body.bytes, &produce->scratch);
        TRY(send_message(produce, body.bytes, error));
    }
    return OK;
}

static bool turn(struct run *run)
{
    struct produce *produce = produce_of(run);
    /* After a bad message the earlier ones still get their receipts, so that the count is true. */
    if (send_what_is_due(produce, &produce->failure) != OK)
        run->ending = true;
    if (produce->unconfirmed.count > 0)
        return false;
    if (produce->failure.code)
        run_fail(run, "%s", produce->failure.message);
    else if (run->ending && produce->source.listed && !source_has_ended(&produce->source))
        run_fail(run, "Interrupted");
    else if (run->ending || source_has_ended(&produce->source))
        run_finish(run);
    return false;
}

static enum err on_frame(struct run *run, const struct frame *frame, struct error *error)
{
    struct produce *produce = produce_of(run);
    if (frame->type == COMMAND_TYPE__SEND_ERROR)
        return error_set(error, ERR_INVALID, "%s",
                         ((const CommandSendError *)frame->command)->message);
    if (frame->type == COMMAND_TYPE__CLOSE_PRODUCER)
        return error_set(error, ERR_INVALID, "the broker closed the producer");
    if (frame->type == COMMAND_TYPE__SEND_RECEIPT && produce->unconfirmed.count > 0) {
        produce->produced += produce->unconfirmed.items[0];
        vec_remove(&produce->unconfirmed, 0, 1);
    }
    return OK;
}

int client_produce(char **arguments)
{
    static const struct workload workload = {NULL, open_producer, on_frame, turn};
    struct produce *produce = NEW(struct produce);
    struct run *run = &produce->run;
    run->name = "geminga client produce";
    run->workload = &workload;
    produce->first_partition = clock_wall_us() & INT32_MAX;

    int exit_code;
    if (session_parse(run, usage, flags, &produce->options.session, arguments, &exit_code)) {
        exit_code = read_flags(produce, &produce->failure) == OK
                        ? run_execute(run)
                        : command_fail(run->name, &produce->failure);
        if (run->stage == STAGE_RUNNING)
            printf("%" PRId64 " messages successfully produced\n", produce->produced);
    }

    source_free(&produce->source);
    codec_free(&produce->codec);
    vec_free(&produce->properties);
    vec_free(&produce->producers);
    vec_free(&produce->unconfirmed);
    arena_free(&produce->lasting);
    arena_free(&produce->scratch);
    session_free(run, flags, &produce->options.session);
    free(produce);
    return exit_code;
}
