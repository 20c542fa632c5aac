#include "base/file.h"
#include "broker/schema/definition.h"
#include "cli/client/codec.h"
#include "cli/client/session.h"
#include "cli/client/source.h"
#include "cli/common/segments.h"
#include "proto/properties.h"
#include "proto/topic_name.h"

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
    {OPTION("--key-value-encoding-type", "-kvet", CHOICE, pairing, "none"), CHOICES("none", "separated", "inline"), .summary = "Use a KeyValue schema"},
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
    struct client_producer client;
    struct topic_name topic;
    VEC(struct slice) unconfirmed; /* only a segment's keeps them, for its successors */
};

struct produce {
    struct run run;
    struct produce_options options;
    struct source source;
    struct codec codec;
    struct slice pair_key;
    MessageMetadata shared; /* what every message has */
    VEC(Property *) properties;
    VEC(struct producer *) producers; /* by partition, or the oldest segment first */
    VEC(struct slice) to_resend;
    int64_t first_partition;
    int64_t made, produced;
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

/* Avro is typed as JSON, and all else passes through. */
static enum err encode(const struct parsed_schema *schema, struct slice text, struct arena *arena,
                       struct slice *payload, struct error *error)
{
    if (value_encode(schema, text, arena, payload, error) == OK)
        return OK;
    error->code = ERR_INVALID;
    return error_prefix(error, "A message does not fit the schema");
}

static const struct parsed_schema *value_schema(const struct produce *produce)
{
    const struct parsed_schema *schema = &produce->codec.schema;
    return schema->parts ? &schema->parts[1] : schema;
}

static enum err read_pair_key(struct produce *produce, struct error *error)
{
    const struct produce_options *options = &produce->options;
    const char *typed = options->pair_key ? options->pair_key : options->key;
    if (options->pair_key || !options->pair_key_file)
        return typed ? encode(&produce->codec.schema.parts[0], slice_of_text(typed),
                              &produce->lasting, &produce->pair_key, error)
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
    bool paired = options->pairing != PAIRING_NONE;
    TRY(codec_from_flags(&produce->codec, paired ? options->key_schema : NULL,
                         options->value_schema, options->pairing == PAIRING_SEPARATED, error));
    if (paired)
        return read_pair_key(produce, error);
    if (options->pair_key || options->pair_key_file)
        return error_set(error, ERR_BAD_REQUEST, "--key-value-key needs --key-value-encoding-type");
    if (options->key && *options->key)
        SET(produce->shared, partition_key, bytes_of_text(options->key));
    return OK;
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
        TRY(encode(value_schema(produce), body->bytes, &produce->lasting, &body->bytes, error));
        body->encoded = true;
    }
    vec_each(paths, &options->files.list)
        for (char *rest = *paths; rest;)
            TRY(source_add_file(&produce->source, strsep(&rest, ","), error));
    return OK;
}

/* Sending */

static void retire(struct producer *producer)
{
    struct produce *produce = producer->produce;
    size_t place = 0;
    while (produce->producers.items[place] != producer)
        place++;
    vec_remove(&produce->producers, place, 1);
    for (size_t i = 0; i < producer->unconfirmed.count; i++)
        vec_insert(&produce->to_resend, i, producer->unconfirmed.items[i]);
    vec_free(&producer->unconfirmed);
    client_producer_close(&producer->client);
}

static void on_opened(struct client_producer *client, const struct frame *reply,
                      const char *refusal)
{
    struct producer *producer = container_of(client, struct producer, client);
    struct run *run = &producer->produce->run;
    bool sealed =
        refusal && segment_may_be_sealed(run, producer->topic.full, client_refusal_code(reply));
    if (sealed)
        retire(producer);
    run_on_answer(run, reply, sealed ? NULL : refusal);
}

static void on_confirmed(struct client_producer *client, int64_t count)
{
    struct producer *producer = container_of(client, struct producer, client);
    size_t kept = min(count, producer->unconfirmed.count);
    producer->produce->produced += count;
    for (size_t i = 0; i < kept; i++)
        slice_release(producer->unconfirmed.items[i]);
    if (kept > 0)
        vec_remove(&producer->unconfirmed, 0, kept);
}

static enum err on_failed(struct client_producer *client, const CommandSendError *refusal,
                          struct error *error)
{
    struct producer *producer = container_of(client, struct producer, client);
    if (!segment_may_be_sealed(&producer->produce->run, producer->topic.full,
                               run_failure_cause(refusal)))
        return run_on_producer_failed(client, refusal, error);
    retire(producer);
    return OK;
}

static void open_producer(struct run *run, const char *topic)
{
    static const struct client_producer_handler handler = {on_opened, on_confirmed, on_failed};
    struct produce *produce = produce_of(run);
    struct producer *producer = arena_allocate(&produce->lasting, sizeof(*producer));
    *producer = (struct producer){.produce = produce};
    topic_name_parse(topic, &produce->lasting, &producer->topic, &(struct error){0});
    vec_push(&produce->producers, producer);
    Schema schema =
        definition_to_wire(&produce->codec.schema.definition, "client", &produce->scratch);
    struct client_producer_options options = {
        .topic = topic,
        .schema = schema.type == SCHEMA__TYPE__None ? NULL : &schema,
        .chunking = produce->options.chunking,
    };
    run->unanswered++;
    client_producer_open(&producer->client, session_client(run), &options, &handler);
    arena_reset(&produce->scratch);
}

/* Returns NULL while the segment for the key has no producer. */
static struct producer *choose_producer(const struct produce *produce)
{
    MessageMetadata fields = produce->shared;
    SCRATCH_ARENA(arena);
    if (produce->options.pairing == PAIRING_SEPARATED)
        value_add_key(&produce->codec.schema, produce->pair_key, &arena, &fields,
                      &(struct slice){0});
    const ProtobufCBinaryData *key = &fields.partition_key;
    size_t count = produce->producers.count;
    if (count == 0 || produce->run.unanswered > 0)
        return NULL;
    if (!fields.has_partition_key)
        return produce->producers.items[(produce->first_partition + produce->made) % count];
    if (!produce->producers.items[0]->topic.scalable)
        return produce->producers.items[key_java_hash(*key) % count];
    vec_each(producer, &produce->producers)
        if (hash_range_has((*producer)->topic.range, key_segment_hash(key->data, key->len)))
            return *producer;
    return NULL;
}

static enum err send_message(struct producer *producer, struct slice payload, struct error *error)
{
    struct produce *produce = producer->produce;
    MessageMetadata fields = produce->shared;
    struct slice value = payload;
    if (produce->options.pairing != PAIRING_NONE)
        value_add_key(&produce->codec.schema, produce->pair_key, &produce->scratch, &fields,
                      &payload);
    struct error cause;
    if (client_producer_send(&producer->client, &fields, payload, &cause) != OK)
        return error_set(error, cause.code, "%s%s", cause.message,
                         produce->options.chunking ? "" : ". Try --chunking");
    if (produce->run.segments)
        vec_push(&producer->unconfirmed, slice_keep(value));
    return OK;
}

static enum err resend(struct produce *produce, struct error *error)
{
    struct producer *producer;
    while (produce->to_resend.count > 0 && (producer = choose_producer(produce))) {
        struct slice value = produce->to_resend.items[0];
        vec_remove(&produce->to_resend, 0, 1);
        enum err err = send_message(producer, value, error);
        slice_release(value);
        produce->made -= err != OK;
        TRY(err);
    }
    return OK;
}

static enum err send_what_is_due(struct produce *produce, struct error *error)
{
    struct run *run = &produce->run;
    struct producer *producer;
    TRY(resend(produce, error));
    while (!run->ending && produce->made - produce->produced < MOST_UNCONFIRMED &&
           stream_is_writable(session_client(run)->stream) &&
           (producer = choose_producer(produce)) &&
           session_is_due(run, produce->options.rate, produce->made)) {
        struct body body;
        arena_reset(&produce->scratch);
        TRY(source_next(&produce->source, run->env, &body, error));
        if (!body.bytes.data)
            break;
        if (!body.encoded)
            TRY(encode(value_schema(produce), body.bytes, &produce->scratch, &body.bytes, error));
        TRY(send_message(producer, body.bytes, error));
        produce->made++;
    }
    return OK;
}

static bool turn(struct run *run)
{
    struct produce *produce = produce_of(run);
    /* After a bad message the earlier ones still get their receipts, so that the count is true. */
    if (send_what_is_due(produce, &produce->failure) != OK)
        run->ending = true;
    if (produce->produced < produce->made)
        return false;
    if (produce->failure.code)
        run_fail(run, "%s", produce->failure.message);
    else if (run->ending && produce->source.listed && !source_has_ended(&produce->source))
        run_fail(run, "Interrupted");
    else if (run->ending || source_has_ended(&produce->source))
        run_finish(run);
    return false;
}

int client_produce(char **arguments)
{
    static const struct workload workload = {.open = open_producer, .turn = turn, .produces = true};
    struct produce *produce = NEW(struct produce);
    struct run *run = &produce->run;
    produce->first_partition = clock_wall_us() & INT32_MAX;

    int exit_code;
    if (session_parse(run, "geminga client produce", usage, flags, &produce->options.session,
                      arguments, &exit_code)) {
        exit_code = read_flags(produce, &produce->failure) == OK
                        ? run_execute(run, &workload)
                        : command_fail(run->name, &produce->failure);
        if (run->stage == STAGE_RUNNING)
            printf("%" PRId64 " messages successfully produced\n", produce->produced);
    }

    source_free(&produce->source);
    codec_free(&produce->codec);
    vec_free(&produce->properties);
    while (produce->producers.count > 0)
        retire(produce->producers.items[0]);
    vec_each(value, &produce->to_resend)
        slice_release(*value);
    vec_free(&produce->to_resend);
    vec_free(&produce->producers);
    arena_free(&produce->lasting);
    arena_free(&produce->scratch);
    session_free(run, flags, &produce->options.session);
    free(produce);
    return exit_code;
}
