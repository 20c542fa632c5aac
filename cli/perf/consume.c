#include "cli/perf/perf.h"

#include "cli/common/segments.h"
#include "cli/perf/audit.h"
#include "cli/perf/flags.h"
#include "cli/perf/stamp.h"
#include "proto/batch.h"
#include "proto/client/consumer.h"
#include "proto/compression.h"
#include "proto/message_id.h"

#include <unistd.h>

#define MOST_GROUPED_ACKS 1000

struct consumer {
    struct client_consumer client;
    struct consume *consume;
    struct audit *audit; /* its subscription's, or NULL without --verify */
    const char *topic;
    int64_t entries;
    struct list hungry, acking;
};

struct consume {
    struct load load;
    struct consume_options options;
    VEC(struct consumer *) consumers;
    VEC(struct audit *) audits;
    struct letters letters;
    struct list hungry;  /* consumers that are due permits */
    struct list acking;  /* consumers with acknowledgements to send */
    int64_t acks_due_us; /* when those are sent */
    int64_t granted;
    bool closing;
    struct arena arena;
};

static struct consume *consume_of(struct run *run)
{
    return container_of(run, struct consume, load.run);
}

static void send_acks(struct consumer *consumer)
{
    client_consumer_send_acks(&consumer->client, consumer->consume->options.reading);
    list_remove(&consumer->acking);
}

static void acknowledge(struct consume *consume, struct consumer *consumer,
                        const MessageIdData *received)
{
    if (consume->options.ack_every == 0 || ++consumer->entries % consume->options.ack_every != 0)
        return;
    if (consume->options.reading)
        consumer->client.acks.count = 0;
    vec_push(&consumer->client.acks, message_id_of(position_of(received), -1));
    if (list_is_empty(&consume->acking))
        consume->acks_due_us = clock_now_us() + consume->options.ack_delay_ms * 1000;
    list_push(&consume->acking, &consumer->acking);
    if (consumer->client.acks.count == MOST_GROUPED_ACKS)
        send_acks(consumer);
}

/* Returns when the producer meant to send the message, on the wall clock. */
static int64_t sent_us(const MessageMetadata *metadata, struct slice payload)
{
    uint64_t wall_us = metadata->publish_time * 1000;
    stamp_read(payload, &wall_us);
    return (int64_t)(wall_us & INT64_MAX);
}

static void count(struct consumer *consumer, int64_t messages, int64_t bytes, int64_t sent_wall_us)
{
    struct consume *consume = consumer->consume;
    struct report *report = &consume->load.report;
    int64_t now_us = load_arrival_us(&consume->load, consumer->client.endpoint.client);
    int64_t latency_us = now_us + consume->load.wall_offset_us - sent_wall_us;
    /* Rates run from when the first message was both sent and asked for. From its arrival, a batch
     * would seem to take no time. */
    if (report_count(report) == 0)
        report_start(report, clamp(now_us - latency_us, consume->load.run.started_us, now_us));
    report_add(report, now_us, messages, bytes, latency_us);
}

static enum err verify(struct consumer *consumer, struct slice payload, struct error *error)
{
    return consumer->audit ? audit_message(consumer->audit, payload, error) : OK;
}

/* Members that repeat the metadata and the time of the one before are not unpacked, and are counted
 * with it. */
static enum err count_batch(struct consumer *consumer, const MessageMetadata *metadata,
                            struct slice rest, struct error *error)
{
    for (int32_t left = metadata->num_messages_in_batch; left > 0;) {
        const uint8_t *head = rest.data;
        struct batch_member member;
        TRY(batch_take(&rest, &consumer->consume->arena, &member, error));
        TRY(verify(consumer, member.payload, error));
        size_t size = rest.data - head, head_size = member.payload.data - head;
        size_t telling = head_size + min(member.payload.size, (size_t)STAMP_SIZE);
        int32_t alike = 1;
        for (; alike < left && rest.size >= size && memcmp(rest.data, head, telling) == 0;
             alike++) {
            TRY(verify(consumer, slice_part(rest, head_size, member.payload.size), error));
            rest = slice_from(rest, size);
        }
        count(consumer, alike, alike * (int64_t)member.payload.size,
              sent_us(metadata, member.payload));
        left -= alike;
    }
    return OK;
}

static enum err count_messages(struct consumer *consumer, const struct message *message,
                               struct error *error)
{
    const MessageMetadata *metadata = message->metadata;
    if (consumer->audit)
        audit_entry(consumer->audit, metadata);
    struct slice payload = {0};
    if (metadata->num_chunks_from_msg > 1) {
        if (metadata->chunk_id != metadata->num_chunks_from_msg - 1)
            return OK;
        count(consumer, 1, metadata->uncompressed_size, sent_us(metadata, payload));
        return verify(consumer, payload, error);
    }
    TRY(compression_decode(metadata->compression, message->payload, metadata->uncompressed_size,
                           &consumer->consume->arena, &payload, error));
    if (metadata->has_num_messages_in_batch)
        return count_batch(consumer, metadata, payload, error);
    count(consumer, 1, (int64_t)payload.size, sent_us(metadata, payload));
    return verify(consumer, payload, error);
}

static enum err on_message(struct client_consumer *client, const CommandMessage *command,
                           struct slice entry, struct error *error)
{
    struct consumer *consumer = container_of(client, struct consumer, client);
    struct consume *consume = consumer->consume;
    struct load *load = &consume->load;
    if (load->run.ending || load->run.finished)
        return OK;
    struct message message;
    TRY(message_parse(entry, &consume->arena, &message, error));
    TRY(count_messages(consumer, &message, error));
    client->owed += message.metadata->num_messages_in_batch;
    arena_reset(&consume->arena);

    acknowledge(consume, consumer, command->message_id);
    if (client_consumer_is_hungry(client))
        list_push(&consume->hungry, &consumer->hungry);
    load->run.ending =
        load->options->messages > 0 && report_count(&load->report) >= load->options->messages;
    return OK;
}

/* A sealed segment goes once it has been consumed. */
static enum err on_closed(struct client_consumer *client, struct error *error)
{
    struct consumer *consumer = container_of(client, struct consumer, client);
    if (segment_is_sealed(&consumer->consume->load.run, consumer->topic))
        return OK;
    return error_set(error, ERR_INVALID, "the broker closed a consumer");
}

static struct audit *begin_audit(struct consume *consume, const char *topic)
{
    struct audit *audit = allocate(sizeof(*audit));
    *audit = (struct audit){topic, consume->options.type, &consume->letters,
                            .verified = &consume->load.report.verified};
    vec_push(&consume->audits, audit);
    return audit;
}

/* Opens the consumers of one subscription, and frees its name. */
static void subscribe(struct consume *consume, const char *topic, char *subscription)
{
    static const struct client_consumer_handler handler = {on_message, on_closed};
    const struct consume_options *options = &consume->options;
    struct run *run = &consume->load.run;
    struct audit *audit = options->load.verify ? begin_audit(consume, topic) : NULL;
    /* All the messages of a segment that is made during the run are new. */
    bool is_late = run->stage == STAGE_RUNNING;
    MessageIdData start = is_late ? message_id_of((struct position){-1, -1}, -1) : options->start;
    for (int64_t i = 0; i < options->consumers; i++) {
        struct consumer *consumer = allocate(sizeof(*consumer));
        *consumer = (struct consumer){
            .client.handler = &handler, .consume = consume, .audit = audit, .topic = topic};
        vec_push(&consume->consumers, consumer);
        list_push(&consume->hungry, &consumer->hungry);

        struct short_text name = text_short("perf-%" PRId64, i);
        struct client_consumer_options wanted = {
            .topic = topic,
            .subscription = subscription,
            .name = name.text,
            .type = options->type,
            .position = is_late ? COMMAND_SUBSCRIBE__INITIAL_POSITION__Earliest : options->position,
            .start = options->reading ? &start : NULL,
            .replicated = options->replicated,
            .queue_size = options->queue_size,
        };
        run->unanswered++;
        client_consumer_subscribe(&consumer->client, run_next_client(run), &wanted, run_on_answer,
                                  run);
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

static void grant_permits(struct consume *consume, int64_t now_us)
{
    struct consumer *consumer;
    int64_t due;
    while ((consumer = list_first(&consume->hungry, struct consumer, hungry)) &&
           (due = run_due(&consume->load.run, consume->options.rate, consume->granted, now_us)) >
               0) {
        consume->granted += client_consumer_flow(&consumer->client, due);
        list_remove(&consumer->hungry);
        if (consumer->client.owed > 0)
            list_push(&consume->hungry, &consumer->hungry);
    }
}

static void close_consumers(struct consume *consume)
{
    consume->closing = true;
    struct error error;
    vec_each(audit, &consume->audits)
        if (audit_finish(*audit, &error) != OK)
            run_fail(&consume->load.run, "%s", error.message);
    /* A batch overdraws a rate's permits, and the wait that follows belongs to it. */
    if (consume->options.rate > 0)
        consume->load.report.last_us = clock_now_us();
    consume->load.run.unanswered += (int64_t)consume->consumers.count;
    vec_each(consumer, &consume->consumers)
        client_consumer_close(&(*consumer)->client, run_on_answer, &consume->load.run);
}

static bool turn(struct run *run)
{
    struct consume *consume = consume_of(run);
    int64_t now_us = clock_now_us();
    if (run->ending || now_us >= consume->acks_due_us)
        list_each(struct consumer, consumer, &consume->acking, acking)
            send_acks(consumer);
    if (!list_is_empty(&consume->acking))
        run_wake_in(run, consume->acks_due_us - now_us);

    if (!run->ending && run->unanswered == 0)
        grant_permits(consume, now_us);
    else if (run->ending && !consume->closing)
        close_consumers(consume);
    else if (run->unanswered == 0)
        run_finish(run);
    return false;
}

static int receive(char **arguments, bool reading)
{
    static const struct workload workload = {open_consumers, turn, load_start, load_stop, false};
    const struct perf_command *command = reading ? &read_command : &consume_command;
    struct consume *consume = NEW(struct consume);
    consume->options.reading = reading;
    list_init(&consume->hungry);
    list_init(&consume->acking);

    int exit_code;
    if (perf_parse(&consume->load, command, &consume->options.load, arguments, &exit_code))
        exit_code =
            load_execute(&consume->load, &workload, reading ? REPORT_READ : REPORT_RECEIVED);

    vec_each(consumer, &consume->consumers) {
        client_consumer_free(&(*consumer)->client);
        free(*consumer);
    }
    vec_free(&consume->consumers);
    vec_each(audit, &consume->audits) {
        audit_free(*audit);
        free(*audit);
    }
    vec_free(&consume->audits);
    vec_free(&consume->letters.text);
    arena_free(&consume->arena);
    run_free(&consume->load.run);
    options_free(command->flags, &consume->options);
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
