#include "cli/perf/perf.h"

#include "base/bytes.h"
#include "cli/perf/flags.h"
#include "proto/batch.h"
#include "proto/compression.h"

#include <unistd.h>

#define MOST_GROUPED_ACKS 1000

struct consumer {
    struct client *client;
    uint64_t id;
    int64_t owed; /* permits that it has used and not been given back */
    int64_t entries;
    VEC(MessageIdData) acks;
    struct list hungry, acking;
};

struct consume {
    struct run run;
    struct consume_options options;
    VEC(struct consumer *) consumers; /* by id */
    struct list hungry;               /* consumers that are due permits */
    struct list acking;               /* consumers with acknowledgements to send... */
    int64_t acks_due_us;              /* ...by then */
    int64_t granted;
    int64_t wall_offset_us;
    bool closing;
    struct arena arena;
};

static struct consume *consume_of(struct run *run)
{
    return container_of(run, struct consume, run);
}

static void subscribe(struct consume *consume, const char *topic, char *subscription)
{
    for (int64_t i = 0; i < consume->options.consumers; i++) {
        struct consumer *consumer = NEW(struct consumer);
        consumer->client = run_next_client(&consume->run);
        consumer->id = consume->consumers.count;
        consumer->owed = consume->options.queue_size;
        vec_push(&consume->consumers, consumer);
        list_push(&consume->hungry, &consumer->hungry);

        struct short_text name = text_short("perf-%" PRId64, i);
        CommandSubscribe command = COMMAND_SUBSCRIBE__INIT;
        command.topic = (char *)topic;
        command.subscription = subscription;
        command.sub_type = consume->options.type;
        command.consumer_id = consumer->id;
        command.consumer_name = name.text;
        command.request_id = run_request(&consume->run, consumer->client);
        SET(command, initial_position, consume->options.position);
        if (consume->options.replicated)
            SET(command, replicate_subscription_state, true);
        if (consume->options.reading) {
            SET(command, durable, false);
            command.start_message_id = &consume->options.start;
        }
        frame_write(consumer->client->stream, COMMAND_TYPE__SUBSCRIBE, &command);
    }
    free(subscription);
}

static void open_consumers(struct run *run, const char *topic)
{
    struct consume *consume = consume_of(run);
    const char *names = consume->options.subscription;
    if (consume->options.reading) {
        subscribe(consume, topic,
                  text_format("reader-%d-%" PRIx64, (int)getpid(), clock_wall_us()));
        return;
    }
    if (consume->options.subscriptions > 1 && !strchr(names, ',')) {
        for (int64_t i = 0; i < consume->options.subscriptions; i++)
            subscribe(consume, topic, text_format("%s-%" PRId64, names, i));
        return;
    }
    do {
        size_t size = strcspn(names, ",");
        subscribe(consume, topic, text_format("%.*s", (int)size, names));
        names += size;
    } while (*names++);
}

static void send_acks(struct consume *consume, struct consumer *consumer)
{
    CommandAck ack = COMMAND_ACK__INIT;
    ack.consumer_id = consumer->id;
    if (consume->options.reading)
        ack.ack_type = COMMAND_ACK__ACK_TYPE__Cumulative;
    ack.message_id = arena_allocate(&consume->arena, consumer->acks.count * sizeof(void *));
    vec_each(id, &consumer->acks)
        ack.message_id[ack.n_message_id++] = id;
    frame_write(consumer->client->stream, COMMAND_TYPE__ACK, &ack);
    consumer->acks.count = 0;
    list_remove(&consumer->acking);
    arena_reset(&consume->arena);
}

static void acknowledge(struct consume *consume, struct consumer *consumer,
                        const MessageIdData *received)
{
    if (consume->options.ack_every == 0 || ++consumer->entries % consume->options.ack_every != 0)
        return;
    if (consume->options.reading)
        consumer->acks.count = 0;
    MessageIdData id = MESSAGE_ID_DATA__INIT;
    id.ledger_id = received->ledger_id;
    id.entry_id = received->entry_id;
    vec_push(&consumer->acks, id);
    if (list_is_empty(&consume->acking))
        consume->acks_due_us = clock_now_us() + consume->options.ack_delay_ms * 1000;
    list_push(&consume->acking, &consumer->acking);
    if (consumer->acks.count == MOST_GROUPED_ACKS)
        send_acks(consume, consumer);
}

/* When the producer meant to send the message, on the wall clock. */
static int64_t sent_us(const MessageMetadata *metadata, struct slice payload)
{
    bool stamped = payload.size >= STAMP_SIZE && bytes_peek(payload.data, 4) == STAMP_MARK;
    uint64_t wall_us = stamped ? bytes_peek(payload.data + 4, 8) : metadata->publish_time * 1000;
    return (int64_t)(wall_us & INT64_MAX);
}

static void count(struct consume *consume, int64_t messages, int64_t bytes, int64_t sent_wall_us)
{
    struct report *report = &consume->run.report;
    int64_t now_us = clock_now_us();
    int64_t latency_us = now_us + consume->wall_offset_us - sent_wall_us;
    /* Rates run from when the first message was both sent and asked for. From its arrival, a batch
     * would seem to take no time. */
    if (report_count(report) == 0)
        report_start(report, clamp(now_us - latency_us, consume->run.started_us, now_us));
    report_add(report, now_us, messages, bytes, latency_us);
}

/* Members that repeat the metadata and the time of the one before are not unpacked, and are counted
 * with it. */
static enum err count_batch(struct consume *consume, const MessageMetadata *metadata,
                            struct slice rest, struct error *error)
{
    for (int32_t left = metadata->num_messages_in_batch; left > 0;) {
        const uint8_t *head = rest.data;
        struct batch_member member;
        TRY(batch_take(&rest, &consume->arena, &member, error));
        size_t size = rest.data - head, head_size = member.payload.data - head;
        size_t telling = head_size + min(member.payload.size, (size_t)STAMP_SIZE);
        int32_t alike = 1;
        for (; alike < left && rest.size >= size && memcmp(rest.data, head, telling) == 0; alike++)
            rest = slice_from(rest, size);
        count(consume, alike, alike * (int64_t)member.payload.size,
              sent_us(metadata, member.payload));
        left -= alike;
    }
    return OK;
}

static enum err count_messages(struct consume *consume, const struct message *message,
                               struct error *error)
{
    const MessageMetadata *metadata = message->metadata;
    if (metadata->num_chunks_from_msg > 1) {
        if (metadata->chunk_id == metadata->num_chunks_from_msg - 1)
            count(consume, 1, metadata->uncompressed_size, sent_us(metadata, (struct slice){0}));
        return OK;
    }
    struct slice payload;
    TRY(compression_decode(metadata->compression, message->payload, metadata->uncompressed_size,
                           &consume->arena, &payload, error));
    if (metadata->has_num_messages_in_batch)
        return count_batch(consume, metadata, payload, error);
    count(consume, 1, (int64_t)payload.size, sent_us(metadata, payload));
    return OK;
}

static enum err on_frame(struct run *run, const struct frame *frame, struct error *error)
{
    struct consume *consume = consume_of(run);
    if (frame->type == COMMAND_TYPE__CLOSE_CONSUMER)
        return error_set(error, ERR_INVALID, "the broker closed a consumer");
    if (frame->type != COMMAND_TYPE__MESSAGE || run->ending)
        return OK;
    const CommandMessage *command = frame->command;
    if (command->consumer_id >= consume->consumers.count)
        return error_set(error, ERR_INVALID, "a message came for an unknown consumer");
    struct consumer *consumer = consume->consumers.items[command->consumer_id];

    struct message message;
    TRY(message_parse(frame->message, &consume->arena, &message, error));
    TRY(count_messages(consume, &message, error));
    consumer->owed += message.metadata->num_messages_in_batch;
    arena_reset(&consume->arena);

    acknowledge(consume, consumer, command->message_id);
    if (consumer->owed > consume->options.queue_size / 2)
        list_push(&consume->hungry, &consumer->hungry);
    run->ending =
        run->options->messages > 0 && report_count(&run->report) >= run->options->messages;
    return OK;
}

static void grant_permits(struct consume *consume, int64_t now_us)
{
    struct consumer *consumer;
    int64_t due;
    while ((consumer = list_first(&consume->hungry, struct consumer, hungry)) &&
           (due = run_due(&consume->run, consume->options.rate, consume->granted, now_us)) > 0) {
        int64_t permits = min(due, min(consumer->owed, INT32_MAX));
        client_flow(consumer->client, consumer->id, permits);
        consume->granted += permits;
        consumer->owed -= permits;
        list_remove(&consumer->hungry);
        if (consumer->owed > 0)
            list_push(&consume->hungry, &consumer->hungry);
    }
}

/* The answers show that the last acknowledgements have arrived. */
static void close_consumers(struct consume *consume)
{
    consume->closing = true;
    /* A batch overdraws a rate's permits, and the wait that follows belongs to it. */
    if (consume->options.rate > 0)
        consume->run.report.last_us = clock_now_us();
    vec_each(consumer, &consume->consumers) {
        CommandCloseConsumer close = COMMAND_CLOSE_CONSUMER__INIT;
        close.consumer_id = (*consumer)->id;
        close.request_id = run_request(&consume->run, (*consumer)->client);
        frame_write((*consumer)->client->stream, COMMAND_TYPE__CLOSE_CONSUMER, &close);
    }
}

static bool turn(struct run *run)
{
    struct consume *consume = consume_of(run);
    int64_t now_us = clock_now_us();
    if (run->ending || now_us >= consume->acks_due_us)
        list_each(struct consumer, consumer, &consume->acking, acking)
            send_acks(consume, consumer);
    if (!list_is_empty(&consume->acking))
        run_wake_in(run, consume->acks_due_us - now_us);

    if (!run->ending)
        grant_permits(consume, now_us);
    else if (!consume->closing)
        close_consumers(consume);
    else if (run->opening == 0)
        run_finish(run);
    return false;
}

static int receive(char **arguments, bool reading)
{
    static const struct workload workload = {NULL, open_consumers, on_frame, turn};
    struct consume *consume = NEW(struct consume);
    consume->options.reading = reading;
    consume->wall_offset_us = clock_wall_us() - clock_now_us();
    consume->run.workload = &workload;
    consume->run.report.kind = reading ? REPORT_READ : REPORT_RECEIVED;
    list_init(&consume->hungry);
    list_init(&consume->acking);

    int exit_code;
    if (consume_options_parse(&consume->run, &consume->options, arguments, &exit_code))
        exit_code = run_execute(&consume->run);

    vec_each(consumer, &consume->consumers) {
        vec_free(&(*consumer)->acks);
        free(*consumer);
    }
    vec_free(&consume->consumers);
    arena_free(&consume->arena);
    consume_options_free(&consume->options);
    free(consume);
    return exit_code;
}

int perf_consume(char **arguments)
{
    return receive(arguments, false);
}

int perf_read(char **arguments)
{
    return receive(arguments, true);
}
