/* Opening consumers, finding the topics of a pattern, and opening again what the broker closes. */
#include "cli/client/receiver.h"
#include "cli/common/segments.h"
#include "proto/topic_name.h"
#include "proto/topic_pattern.h"

#include <unistd.h>

#define SEARCH_EVERY_US (SECONDS(5) * 1000)

/* Counts a request as the run's own, so that its set-up and its end wait for it, and returns the
 * request's context. */
static struct consumer *awaited(struct consumer *consumer)
{
    consumer->receiver->run.unanswered++;
    return consumer;
}

static bool may_go_on(struct receiver *receiver, const char *refusal)
{
    run_on_answer(&receiver->run, NULL, receiver->closing ? NULL : refusal);
    return !refusal && !receiver->closing;
}

/* A pattern's topics come and go, and so do segments. A later search may find such a topic again.
 */
static bool may_open(struct consumer *consumer, const struct frame *reply, const char *refusal)
{
    struct receiver *receiver = consumer->receiver;
    bool gone = (receiver->pattern || segment_is_sealed(&receiver->run, consumer->topic)) &&
                refusal && client_refusal_code(reply) == SERVER_ERROR__TopicNotFound;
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

static void on_last_id(void *context, const struct frame *reply, const char *refusal)
{
    struct consumer *consumer = context;
    if (!may_go_on(consumer->receiver, refusal))
        return;
    const MessageIdData *last =
        ((const CommandGetLastMessageIdResponse *)reply->command)->last_message_id;
    consumer->start.position = position_of(last);
    consumer->start.batch_index = (int32_t)max(last->batch_index, 0);
    client_consumer_close(&consumer->client, on_moved, awaited(consumer));
}

static void on_subscribed(void *context, const struct frame *reply, const char *refusal)
{
    struct consumer *consumer = context;
    const struct receive_options *options = &consumer->receiver->options;
    if (!may_open(consumer, reply, refusal))
        return;
    bool wants_last = options->inclusive && consumer->start.position.ledger_id == INT64_MAX;
    if (consumer->sought || (options->start_ms == 0 && !wants_last)) {
        consumer->state = CONSUMER_OPEN;
        return;
    }
    consumer->state = CONSUMER_SEEKING;
    consumer->sought = true;
    if (wants_last)
        client_consumer_ask_last_id(&consumer->client, on_last_id, awaited(consumer));
    else
        client_consumer_seek(&consumer->client, options->start_ms, on_moved, awaited(consumer));
}

static void on_looked_up(void *context, const struct frame *reply, const char *refusal)
{
    struct consumer *consumer = context;
    struct receiver *receiver = consumer->receiver;
    const struct receive_options *options = &receiver->options;
    if (!may_open(consumer, reply, refusal))
        return;
    struct short_text name = text_short("client-%d-%" PRIx64, (int)getpid(), clock_wall_us());
    MessageIdData start = message_id_of(consumer->start.position, -1);
    struct client_consumer_options wanted = {
        .topic = consumer->topic,
        .subscription = receiver->is_reader ? name.text : options->subscription,
        .name = name.text,
        .type = options->type,
        .position =
            consumer->is_late ? COMMAND_SUBSCRIBE__INITIAL_POSITION__Earliest : options->position,
        .start = receiver->is_reader ? &start : NULL,
        .non_durable = options->transient,
        .replicated = options->replicated,
        .existing_topic = receiver->pattern != NULL,
        .queue_size = options->queue_size,
    };
    client_consumer_subscribe(&consumer->client, session_client(&receiver->run), &wanted,
                              on_subscribed, awaited(consumer));
}

static void open_consumer(struct consumer *consumer)
{
    consumer->state = CONSUMER_OPENING;
    client_look_up(session_client(&consumer->receiver->run), consumer->topic, NULL, false,
                   on_looked_up, awaited(consumer));
}

/* A seek closes its consumer too, and its answer opens that again. */
static enum err on_closed(struct client_consumer *client, UNUSED struct error *error)
{
    struct consumer *consumer = container_of(client, struct consumer, client);
    if (consumer->state == CONSUMER_OPEN && !consumer->receiver->closing) {
        deliveries_drop(consumer);
        open_consumer(consumer);
    }
    return OK;
}

void consumer_add(struct run *run, const char *topic)
{
    static const struct client_consumer_handler handler = {deliveries_add, on_closed};
    struct receiver *receiver = container_of(run, struct receiver, run);
    SCRATCH_ARENA(arena);
    struct topic_name name = {.partition = -1};
    topic_name_parse(topic, &arena, &name, &(struct error){0});
    struct consumer *consumer = allocate(sizeof(*consumer));
    *consumer = (struct consumer){
        .receiver = receiver,
        .client.handler = &handler,
        .topic = text_copy(topic),
        .partition = name.partition,
        .start = receiver->start,
        .is_late = run->segments && run->stage == STAGE_RUNNING,
    };
    vec_push(&receiver->consumers, consumer);
    map_put(&receiver->by_topic, topic, consumer);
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
    if (!may_go_on(receiver, refusal))
        return;
    const CommandGetTopicsOfNamespaceResponse *list = reply->command;
    SCRATCH_ARENA(arena);
    struct error error;
    for (size_t i = 0; i < list->n_topics; i++)
        if (consider_topic(receiver, list->topics[i], &arena, &error) != OK)
            run_fail(&receiver->run, "%s", error.message);
}

static void search(struct receiver *receiver)
{
    struct run *run = &receiver->run;
    int64_t now_us = clock_now_us();
    if (now_us >= receiver->next_search_us) {
        CommandGetTopicsOfNamespace query = COMMAND_GET_TOPICS_OF_NAMESPACE__INIT;
        query.namespace_ = receiver->namespace;
        run->unanswered++;
        client_ask(session_client(run), COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE, &query,
                   COMMAND_TYPE__GET_TOPICS_OF_NAMESPACE_RESPONSE, on_topics, receiver);
        receiver->next_search_us = now_us + SEARCH_EVERY_US;
    }
    run_wake_in(run, receiver->next_search_us - now_us);
}

void consumers_turn(struct receiver *receiver)
{
    if (receiver->pattern)
        search(receiver);
    vec_each(consumer, &receiver->consumers)
        if ((*consumer)->state == CONSUMER_OPEN && client_consumer_is_hungry(&(*consumer)->client))
            client_consumer_flow(&(*consumer)->client, INT64_MAX);
}

void consumers_close(struct receiver *receiver)
{
    receiver->closing = true;
    vec_each(consumer, &receiver->consumers) {
        deliveries_drop(*consumer);
        if ((*consumer)->state == CONSUMER_OPEN)
            client_consumer_close(&(*consumer)->client, on_moved, awaited(*consumer));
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
        client_consumer_free(&(*consumer)->client);
        free((*consumer)->topic);
        free(*consumer);
    }
    vec_free(&receiver->consumers);
    map_clear(&receiver->by_topic, NULL);
    topic_pattern_free(receiver->pattern);
    free(receiver->namespace);
}
