#include "bench/perf.h"

#include "base/bytes.h"
#include "bench/partitions.h"
#include "proto/batch.h"
#include "proto/compression.h"

#include <unistd.h>

#define BYTES_PER_TURN (4 * MIB)
#define MEMBER_OVERHEAD 64

enum key_mode {
    KEYS_NONE,
    KEYS_AUTO_INCREMENT,
    KEYS_RANDOM
};

struct produce_options {
    struct run_options run;
    int64_t rate, size, producers, outstanding, outstanding_overall, partitions, delay_s;
    int64_t batch_messages, batch_bytes;
    double batch_window_ms, warm_up_s;
    bool unbatched, exit_on_failure;
    int compression, key_mode;
    char *admin_url;
};

#define OPTION(...) FLAG(struct produce_options, __VA_ARGS__)

/* clang-format off */
static const struct option flags[] = {
    {OPTION("--rate", "-r", INT, rate, "100"), .max = INT64_MAX,
     .summary = "Messages per second, over all topics. 0 is as fast as they are taken"},
    {OPTION("--size", "-s", INT, size, "1024"), .max = GIB,
     .summary = "Bytes per message"},
    {OPTION("--num-producers", "-n", INT, producers, "1"), .min = 1, .max = 100000,
     .summary = "Producers per topic or partition"},
    {OPTION("--batch-time-window", "-b", REAL, batch_window_ms, "1"), .max = 60000,
     .summary = "Milliseconds that a batch may wait for more. 0 turns batching off"},
    {OPTION("--batch-max-messages", "-bm", INT, batch_messages, "1000"), .max = MOST_MESSAGES_IN_BATCH,
     .summary = "Messages per batch"},
    {OPTION("--batch-max-bytes", "-bb", INT, batch_bytes, "4194304"), .min = 1, .max = GIB,
     .summary = "Bytes per batch"},
    {OPTION("--disable-batching", "-db", BOOL, unbatched, NULL),
     .summary = "Send each message by itself"},
    {OPTION("--max-outstanding", "-o", INT, outstanding, "0"), .max = INT64_MAX,
     .summary = "Messages awaiting their receipt, per producer. 0 is no limit"},
    {OPTION("--max-outstanding-across-partitions", "-p", INT, outstanding_overall, "0"), .max = INT64_MAX,
     .summary = "The same for all producers together"},
    {OPTION("--compression", "-z", CHOICE, compression, "NONE"), .choices = compression_names,
     .summary = "The codec"},
    {OPTION("--message-key-generation-mode", "-mk", CHOICE, key_mode, "none"),
     .choices = (const char *const[]){"none", "autoIncrement", "random", NULL},
     .summary = "Keys"},
    {OPTION("--delay", "-d", INT, delay_s, "0"), .max = INT32_MAX,
     .summary = "Ask for delivery after this many seconds. Turns batching off"},
    {OPTION("--partitions", "-np", INT, partitions, "0"), .max = INT32_MAX,
     .summary = "First create each topic with this many partitions"},
    {OPTION("--admin-url", "-au", TEXT, admin_url, "http://127.0.0.1:8080"),
     .summary = "The admin API, for --partitions"},
    {OPTION("--warmup-time", NULL, REAL, warm_up_s, "1"), .max = INT32_MAX,
     .summary = "Seconds to leave out of the summary's rates and latencies"},
    {OPTION("--exit-on-failure", "-ef", BOOL, exit_on_failure, NULL),
     .summary = "Accepted for pulsar-perf's sake; a failure always ends the run"},
    RUN_FLAGS(struct produce_options),
    {0},
};
/* clang-format on */

static const char usage[] =
    "Usage: geminga perf produce [OPTIONS] TOPIC...\n\n"
    "Publishes to the topics in turn. Latency runs from making a message to its receipt.\n\n"
    "  geminga perf produce -r 0 -time 10 my-topic\n";

struct producer {
    struct client *client;
    uint64_t id;
    struct short_text name;
    struct batch batch;
    struct short_text key; /* of the batch's first message */
    int64_t batch_due_us;
    struct list batching;
    int64_t made, confirmed;
    VEC(int64_t) made_at_us; /* of the messages that await a receipt, and maybe some before them */
};

struct produce {
    struct run run;
    struct produce_options options;
    VEC(struct producer *) producers; /* by id */
    struct list batching;             /* producers with an open batch, the oldest first */
    uint8_t *payload;
    int64_t made;
    int64_t wall_offset_us;
    struct arena arena;
};

static struct produce *produce_of(struct run *run)
{
    return container_of(run, struct produce, run);
}

static enum err prepare(struct run *run, struct error *error)
{
    const struct produce_options *options = &produce_of(run)->options;
    return options->partitions > 0
               ? partitions_create(run, options->admin_url, options->partitions, error)
               : OK;
}

static void open_producers(struct run *run, const char *topic)
{
    struct produce *produce = produce_of(run);
    for (int64_t i = 0; i < produce->options.producers; i++) {
        struct producer *producer = NEW(struct producer);
        producer->client = run_next_client(run);
        producer->id = produce->producers.count;
        producer->name = text_short("perf-%d-%" PRIx64 "-%" PRIu64, (int)getpid(),
                                    produce->wall_offset_us & 0xffff, producer->id);
        vec_push(&produce->producers, producer);

        CommandProducer command = COMMAND_PRODUCER__INIT;
        command.topic = (char *)topic;
        command.producer_id = producer->id;
        command.producer_name = producer->name.text;
        command.request_id = run_request(run, producer->client);
        frame_write(producer->client->stream, COMMAND_TYPE__PRODUCER, &command);
    }
}

static ProtobufCBinaryData key_bytes(struct short_text *key)
{
    return (ProtobufCBinaryData){strlen(key->text), (uint8_t *)key->text};
}

/* Sends the producer's latest `batched` messages as a batch or, for 0, its latest one alone. */
static void send_entry(struct produce *produce, struct producer *producer, struct slice payload,
                       int32_t batched)
{
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    metadata.producer_name = producer->name.text;
    metadata.sequence_id = producer->made - max(batched, 1);
    metadata.publish_time = produce->run.env->wall_ms;
    SET(metadata, highest_sequence_id, producer->made - 1);
    SET(metadata, uncompressed_size, payload.size);
    if (produce->options.delay_s > 0)
        SET(metadata, deliver_at_time,
            produce->run.env->wall_ms + SECONDS(produce->options.delay_s));
    if (batched > 0)
        SET(metadata, num_messages_in_batch, batched);
    if (produce->options.key_mode != KEYS_NONE)
        SET(metadata, partition_key, key_bytes(&producer->key));
    if (produce->options.compression != COMPRESSION_TYPE__NONE)
        SET(metadata, compression, produce->options.compression);
    client_send(producer->client, producer->id, &metadata,
                compression_encode(metadata.compression, payload, &produce->arena));
    arena_reset(&produce->arena);
}

static void flush(struct produce *produce, struct producer *producer)
{
    int32_t count = producer->batch.count;
    struct slice payload = batch_finish(&producer->batch);
    send_entry(produce, producer, payload, count);
    slice_release(payload);
    list_remove(&producer->batching);
}

static void add_to_batch(struct produce *produce, struct producer *producer, struct short_text *key,
                         int64_t now_us)
{
    const struct produce_options *options = &produce->options;
    SingleMessageMetadata member = SINGLE_MESSAGE_METADATA__INIT;
    member.payload_size = (int32_t)options->size;
    if (options->key_mode != KEYS_NONE)
        SET(member, partition_key, key_bytes(key));
    memcpy(batch_add(&producer->batch, &member), produce->payload, options->size);
    if (producer->batch.count == 1) {
        producer->batch_due_us = now_us + (int64_t)(options->batch_window_ms * 1000);
        list_push(&produce->batching, &producer->batching);
    }
    int64_t room =
        min(options->batch_bytes, producer->client->max_message_size) - producer->batch.size;
    if (producer->batch.count == options->batch_messages || room < options->size + MEMBER_OVERHEAD)
        flush(produce, producer);
}

static void make_message(struct produce *produce, struct producer *producer, int64_t now_us)
{
    const struct produce_options *options = &produce->options;
    if (options->size >= STAMP_SIZE) {
        uint8_t *at = produce->payload;
        bytes_put(&at, STAMP_MARK, 4);
        bytes_put(&at, now_us + produce->wall_offset_us, 8);
    }
    struct short_text key;
    if (options->key_mode != KEYS_NONE) {
        key = text_short("%" PRId64, options->key_mode == KEYS_RANDOM ? random() : produce->made);
        if (producer->batch.count == 0)
            producer->key = key;
    }
    vec_push(&producer->made_at_us, now_us);
    producer->made++;
    produce->made++;
    if (options->unbatched)
        send_entry(produce, producer, slice_of(produce->payload, options->size), 0);
    else
        add_to_batch(produce, producer, &key, now_us);
}

static bool has_room(const struct produce *produce, const struct producer *producer)
{
    const struct produce_options *options = &produce->options;
    return (options->outstanding == 0 ||
            producer->made - producer->confirmed < options->outstanding) &&
           (options->outstanding_overall == 0 ||
            produce->made - report_count(&produce->run.report) < options->outstanding_overall) &&
           stream_has_room(producer->client->stream);
}

static void flush_due_batches(struct produce *produce, int64_t now_us)
{
    struct producer *producer;
    while ((producer = list_first(&produce->batching, struct producer, batching)) &&
           producer->batch_due_us <= now_us)
        flush(produce, producer);
}

static bool turn(struct run *run)
{
    struct produce *produce = produce_of(run);
    const struct produce_options *options = &produce->options;
    int64_t now_us = clock_now_us();
    int64_t left = run->ending                 ? 0
                   : options->run.messages > 0 ? options->run.messages - produce->made
                                               : INT64_MAX;
    int64_t due = min(left, run_due(run, options->rate, produce->made, now_us));
    int64_t count = min(due, BYTES_PER_TURN / (options->size + MEMBER_OVERHEAD) + 1);

    bool blocked = false;
    for (int64_t i = 0; i < count && !blocked; i++) {
        struct producer *producer =
            produce->producers.items[produce->made % produce->producers.count];
        blocked = !has_room(produce, producer);
        now_us = clock_now_us();
        if (!blocked)
            make_message(produce, producer, now_us);
        flush_due_batches(produce, now_us);
    }
    flush_due_batches(produce, left == 0 ? INT64_MAX : now_us);

    const struct producer *oldest = list_first(&produce->batching, struct producer, batching);
    if (oldest)
        run_wake_in(run, oldest->batch_due_us - now_us);
    if (left == 0 && report_count(&run->report) == produce->made)
        run_finish(run);
    return count > 0 && !blocked;
}

static enum err on_receipt(struct produce *produce, const CommandSendReceipt *receipt,
                           struct error *error)
{
    struct producer *producer = receipt->producer_id < produce->producers.count
                                    ? produce->producers.items[receipt->producer_id]
                                    : NULL;
    if (!producer || receipt->sequence_id != (uint64_t)producer->confirmed ||
        receipt->highest_sequence_id >= (uint64_t)producer->made)
        return error_set(error, ERR_INVALID, "a receipt came out of order");

    int64_t now_us = clock_now_us();
    int64_t first = producer->made - producer->made_at_us.count;
    for (; producer->confirmed <= (int64_t)receipt->highest_sequence_id; producer->confirmed++)
        report_add(&produce->run.report, now_us, produce->options.size,
                   now_us - producer->made_at_us.items[producer->confirmed - first]);
    if (producer->confirmed - first >= producer->made - producer->confirmed)
        vec_remove(&producer->made_at_us, 0, producer->confirmed - first);
    return OK;
}

static enum err on_frame(struct run *run, const struct frame *frame, struct error *error)
{
    if (frame->type == COMMAND_TYPE__SEND_RECEIPT)
        return on_receipt(produce_of(run), frame->command, error);
    if (frame->type == COMMAND_TYPE__SEND_ERROR)
        return error_set(error, ERR_INVALID, "%s",
                         ((const CommandSendError *)frame->command)->message);
    if (frame->type == COMMAND_TYPE__CLOSE_PRODUCER)
        return error_set(error, ERR_INVALID,
                         "the broker closed a producer. Is a backlog quota full?");
    if (frame->type == COMMAND_TYPE__CONNECTED &&
        produce_of(run)->options.size > run->clients.items[0]->max_message_size &&
        run->opening == 0)
        return error_set(error, ERR_INVALID, "--size is more than the broker's maxMessageSize");
    return OK;
}

int perf_produce(char **arguments)
{
    static const struct workload workload = {prepare, open_producers, on_frame, turn};
    struct produce *produce = NEW(struct produce);
    struct produce_options *options = &produce->options;
    produce->run.options = &options->run;
    produce->run.workload = &workload;
    list_init(&produce->batching);

    int exit_code;
    if (run_parse(&produce->run, usage, flags, options, arguments, &exit_code)) {
        options->unbatched |=
            options->batch_window_ms == 0 || options->batch_messages == 0 || options->delay_s > 0;
        produce->wall_offset_us = clock_wall_us() - clock_now_us();
        produce->payload = allocate(options->size);
        for (int64_t i = 0; i < options->size; i++)
            produce->payload[i] = 'A' + random() % 26;
        produce->run.report.doing = "produced";
        produce->run.report.done = "sent";
        produce->run.report.warm_up_us = (int64_t)(options->warm_up_s * 1e6);
        exit_code = run_execute(&produce->run);
    }

    vec_each(producer, &produce->producers) {
        slice_release(batch_finish(&(*producer)->batch));
        vec_free(&(*producer)->made_at_us);
        free(*producer);
    }
    vec_free(&produce->producers);
    arena_free(&produce->arena);
    free(produce->payload);
    options_free(flags, options);
    free(produce);
    return exit_code;
}
