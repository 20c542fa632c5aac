/* Opening consumers, finding the topics of a pattern, and opening again what the broker closes. */
#include "cli/client/receiver.h"
#include "proto/topic_name.h"
#include "proto/topic_pattern.h"

#include <unistd.h>

#define SEARCH_EVERY_US (SECONDS(5) * 1000)

static struct client *client_of(const struct consumer *consumer)
{
    return session_client(&consumer->receiver->run);
}

/* Requests are counted as the run's own, so that its set-up and its end wait for them. */
static uint64_t request(struct consumer *consumer, client_reply_fn *reply)
{
    consumer->receiver->run.opening++;
    return client_request(client_of(consumer), reply, consumer);
}

static bool may_go_on(struct receiver *receiver, const char *refusal)
{
    receiver->run.opening--;
    if (refusal && !receiver->closing)
        run_fail(&receiver->run, "%s", refusal);
    return !refusal && !receiver->closing;
}

/* A pattern's topics come and go, so one that has gone is left for a later search to find. */
static bool may_open(struct consumer *consumer, const char *refusal)
{
    struct receiver *receiver = consumer->receiver;
    bool gone = receiver->pattern && refusal && text_after(refusal, "TopicNotFound");
    if (gone)
        consumer->state = CONSUMER_GONE;
    return may_go_on(receiver, gone ? NULL : refusal) && !gone;
}

static void open_consumer(struct consumer *consumer);

static void on_moved(void *context, UNUSED const struct frame *reply, const char *refusal)
{
    struct consumer *consumer = context;
    if (may_go_on(consumer->receiver, refusal))
        open_consumer(consumer);
}

static void close_consumer(struct consumer *consumer, uint64_t request_id)
{
    CommandCloseConsumer close = COMMAND_CLOSE_CONSUMER__INIT;
    close.consumer_id = consumer->id;
    close.request_id = request_id;
    frame_write(client_of(consumer)->stream, COMMAND_TYPE__CLOSE_CONSUMER, &close);
}

static void on_last_id(void *context, const struct frame *reply, const char *refusal)
{
    struct consumer *consumer = context;
    if (!may_go_on(consumer->receiver, refusal) ||
        reply->type != COMMAND_TYPE__GET_LAST_MESSAGE_ID_RESPONSE)
        return;
    const MessageIdData *last =
        ((const CommandGetLastMessageIdResponse *)reply->command)->last_message_id;
    consumer->start.ledger_id = last->ledger_id;
    consumer->start.entry_id = last->entry_id;
    consumer->start.batch_index = (int32_t)max(last->batch_index, 0);
    close_consumer(consumer, request(consumer, on_moved));
}

static void on_subscribed(void *context, UNUSED const struct frame *reply, const char *refusal)
{
    struct consumer *consumer = context;
    const struct receive_options *options = &consumer->receiver->options;
    if (!may_open(consumer, refusal))
        return;
    bool wants_last = options->inclusive && consumer->start.ledger_id == INT64_MAX;
    if (consumer->sought || (options->start_ms == 0 && !wants_last)) {
        consumer->state = CONSUMER_OPEN;
        consumer->owed = options->queue_size;
        return;
    }
    consumer->state = CONSUMER_SEEKING;
    consumer->sought = true;
    if (wants_last) {
        CommandGetLastMessageId query = COMMAND_GET_LAST_MESSAGE_ID__INIT;
        query.consumer_id = consumer->id;
        query.request_id = request(consumer, on_last_id);
        frame_write(client_of(consumer)->stream, COMMAND_TYPE__GET_LAST_MESSAGE_ID, &query);
    } else {
        CommandSeek seek = COMMAND_SEEK__INIT;
        seek.consumer_id = consumer->id;
        seek.request_id = request(consumer, on_moved);
        SET(seek, message_publish_time, options->start_ms);
        frame_write(client_of(consumer)->stream, COMMAND_TYPE__SEEK, &seek);
    }
}

static void on_looked_up(void *context, UNUSED const struct frame *reply, const char *refusal)
{
    struct consumer *consumer = context;
    struct receiver *receiver = consumer->receiver;
    const struct receive_options *options = &receiver->options;
    if (!may_open(consumer, refusal))
        return;
    struct short_text name = text_short("client-%d-%" PRIx64, (int)getpid(), clock_wall_us());
    MessageIdData start = consumer->start;
    CommandSubscribe command = COMMAND_SUBSCRIBE__INIT;
    command.topic = consumer->topic;
    command.subscription = receiver->is_reader ? name.text : options->subscription;
    command.sub_type = options->type;
    command.consumer_id = consumer->id;
    command.consumer_name = name.text;
    command.request_id = request(consumer, on_subscribed);
    command.start_message_id = receiver->is_reader ? &start : NULL;
    SET(command, durable, !receiver->is_reader && !options->transient);
    SET(command, initial_position, options->position);
    SET(command, force_topic_creation, !receiver->pattern);
    if (options->replicated)
        SET(command, replicate_subscription_state, true);
    frame_write(client_of(consumer)->stream, COMMAND_TYPE__SUBSCRIBE, &command);
}

/* Apache Pulsar takes a topic on only when it is looked up. */
static void open_consumer(struct consumer *consumer)
{
    consumer->state = CONSUMER_OPENING;
    CommandLookupTopic lookup = COMMAND_LOOKUP_TOPIC__INIT;
    lookup.topic = consumer->topic;
    lookup.request_id = request(consumer, on_looked_up);
    frame_write(client_of(consumer)->stream, COMMAND_TYPE__LOOKUP, &lookup);
}

void consumer_add(struct run *run, const char *topic)
{
    struct receiver *receiver = container_of(run, struct receiver, run);
    struct arena arena = {0};
    struct topic_name name = {.partition = -1};
    topic_name_parse(topic, &arena, &name, &(struct error){0});
    struct consumer *consumer = allocate(sizeof(*consumer));
    *consumer = (struct consumer){
        .receiver = receiver,
        .id = receiver->consumers.count,
        .topic = text_copy(topic),
        .partition = name.partition,
        .start = receiver->start,
    };
    arena_free(&arena);
    vec_push(&receiver->consumers, consumer);
    map_put(&receiver->by_topic, topic, consumer);
    open_consumer(consumer);
}

/* A seek closes its consumer too, and its answer opens that again. */
void consumer_closed_by_broker(struct consumer *consumer)
{
    if (consumer->state != CONSUMER_OPEN || consumer->receiver->closing)
        return;
    deliveries_drop(consumer);
    open_consumer(consumer);
}

static enum err consider_topic(struct receiver *receiver, const char *topic, struct arena *arena,
                               struct error *error)
{
    struct topic_name name;
    bool matches;
    TRY(topic_name_parse(topic, arena, &name, error));
    topic_pattern_renew(receiver->pattern);
    TRY(topic_pattern_match(receiver->pattern, name.base, &matches, error));
    struct consumer *known = map_get(&receiver->by_topic, name.full);
    if (matches && !known)
        consumer_add(&receiver->run, name.full);
    else if (known && known->state == CONSUMER_GONE)
        open_consumer(known);
    return OK;
}

static void on_topics(void *context, const struct frame *reply, const char *refusal)
{
    struct receiver *receiver = context;
    if (!may_go_on(receiver, refusal) ||
        reply->type != COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE_RESPONSE)
        return;
    const CommandGetTopicsOfNamespaceResponse *list = reply->command;
    struct arena arena = {0};
    struct error error;
    for (size_t i = 0; i < list->n_topics; i++)
        if (consider_topic(receiver, list->topics[i], &arena, &error) != OK)
            run_fail(&receiver->run, "%s", error.message);
    arena_free(&arena);
}

static void search(struct receiver *receiver)
{
    struct run *run = &receiver->run;
    int64_t now_us = clock_now_us();
    if (now_us >= receiver->next_search_us) {
        CommandGetTopicsOfNamespace query = COMMAND_GET_TOPICS_OF_NAMESPACE__INIT;
        query.namespace_ = receiver->namespace;
        query.request_id = client_request(session_client(run), on_topics, receiver);
        run->opening++;
        frame_write(session_client(run)->stream, COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE, &query);
        receiver->next_search_us = now_us + SEARCH_EVERY_US;
    }
    run_wake_in(run, receiver->next_search_us - now_us);
}

void consumers_turn(struct receiver *receiver)
{
    if (receiver->pattern)
        search(receiver);
    vec_each(each, &receiver->consumers) {
        struct consumer *consumer = *each;
        if (consumer->state == CONSUMER_OPEN && consumer->owed > receiver->options.queue_size / 2) {
            client_flow(client_of(consumer), consumer->id, consumer->owed);
            consumer->owed = 0;
        }
    }
}

/* The answers show that the last acknowledgements have arrived. */
void consumers_close(struct receiver *receiver)
{
    receiver->closing = true;
    vec_each(consumer, &receiver->consumers) {
        deliveries_drop(*consumer);
        if ((*consumer)->state == CONSUMER_OPEN)
            close_consumer(*consumer, request(*consumer, on_moved));
    }
}

static void release_codec(void *codec)
{
    codec_free(codec);
    free(codec);
}

void consumers_free(struct receiver *receiver)
{
    vec_each(consumer, &receiver->consumers)
        deliveries_drop(*consumer);
    vec_each(consumer, &receiver->consumers) {
        map_clear(&(*consumer)->codecs, release_codec);
        free((*consumer)->topic);
        free(*consumer);
    }
    vec_free(&receiver->consumers);
    map_clear(&receiver->by_topic, NULL);
    if (receiver->pattern)
        topic_pattern_free(receiver->pattern);
    free(receiver->namespace);
}
