#include "broker/topic/internal.h"

/* A send that meets a full backlog waits here, so that a producer paced by its consumers resumes
 * the moment there is room. If none comes, or too much waits, the producer is disconnected as in
 * Pulsar, and its client does the holding. The socket is never paused for a quota, because it may
 * also carry the acknowledgements that would make room. */
#define PATIENCE_MS 500
#define MOST_HELD_BYTES (32 * MIB)

/* Each refusal doubles a client's pause before it asks again, and room may come during the pause.
 * So the answer to a producer that comes back waits this long for room. */
#define RECONNECT_PATIENCE_MS SECONDS(5)

static int64_t memory_of(const struct held_send *send)
{
    return sizeof(*send) + send->data.size;
}

static void drop_held(struct producer *producer, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        producer->topic->host->held_bytes -= memory_of(&producer->held.items[i]);
        slice_release(producer->held.items[i].data);
    }
    vec_remove(&producer->held, 0, count);
    if (producer->held.count > 0)
        return;
    vec_free(&producer->held);
    list_remove(&producer->holding);
    timer_stop(producer->topic->host->env, &producer->patience);
}

void producer_close(struct producer *producer)
{
    drop_held(producer, producer->held.count);
    list_remove(&producer->waiting);
    map_remove(&producer->topic->producers, producer->name);
    json_decref(producer->description);
    free(producer->name);
    free(producer);
}

static enum err check_admission(struct topic *topic, struct error *error)
{
    enum err err = quota_admission(topic);
    if (err && store_is_full(topic->host->store))
        return error_set(error, err, "Cannot create producer: the broker's disk is nearly full");
    if (err)
        return error_set(error, err, "Cannot create producer on topic with backlog quota exceeded");
    return OK;
}

void producer_disconnect(struct producer *producer)
{
    struct error error = {ERR_QUOTA_HOLD,
                          "The topic was closed while the producer waited for room"};
    if (producer_is_ready(producer)) {
        producer->sink->on_disconnect(producer);
    } else {
        check_admission(producer->topic, &error);
        producer->sink->on_refused(producer, &error);
    }
    producer_close(producer);
}

static void on_patience_over(struct timer *timer)
{
    producer_disconnect(container_of(timer, struct producer, patience));
}

enum err producer_open(struct topic *topic, const struct producer_options *options,
                       struct producer **producer, struct error *error)
{
    struct topic_host *host = topic->host;
    bool named = options->name && *options->name;
    struct producer *namesake = named ? map_get(&topic->producers, options->name) : NULL;
    /* A made-up name with a later epoch is the same producer, whose old socket is yet to die. */
    if (namesake && (options->name_is_chosen || options->epoch <= namesake->epoch))
        return error_set(error, ERR_PRODUCER_BUSY,
                         "Producer with name '%s' is already connected to topic '%s'",
                         options->name, topic->name);
    enum err admission = check_admission(topic, error);
    if (admission != OK && (admission != ERR_QUOTA_HOLD || options->epoch == 0))
        return admission;
    if (namesake)
        producer_disconnect(namesake);

    char *name = named ? text_copy(options->name) : NULL;
    while (!name || map_get(&topic->producers, name)) {
        free(name);
        name = text_format("%s-%" PRIx64 "-%" PRId64, host->settings->cluster_name,
                           host->started_ms, host->producers_named++);
    }
    *producer = allocate(sizeof(**producer));
    **producer = (struct producer){
        .topic = topic,
        .sink = options->sink,
        .client = options->client,
        .id = options->id,
        .request_id = options->request_id,
        .epoch = options->epoch,
        .name = name,
        .description = json_incref(options->description),
        .patience.fire = on_patience_over,
    };
    map_put(&topic->producers, name, *producer);
    if (admission == OK) {
        options->sink->on_ready(*producer);
    } else {
        list_push(&topic->waiting, &(*producer)->waiting);
        timer_start(host->env, &(*producer)->patience, RECONNECT_PATIENCE_MS);
    }
    return OK;
}

static void append(struct producer *producer, const struct held_send *send)
{
    struct feed *feed = &producer->topic->feed;
    int64_t now_ms = producer->topic->host->env->now_ms;
    int64_t seq = ledger_append(feed->ledger, &send->info, send->data);
    meter_add(&producer->published, now_ms, send->info.messages, send->data.size);
    meter_add(&feed->published, now_ms, send->info.messages, send->data.size);
    producer->sink->on_appended(producer, send->id, ledger_position(feed->ledger, seq));
}

static void hold(struct producer *producer, struct held_send send)
{
    struct topic *topic = producer->topic;
    send.data = slice_keep(send.data);
    vec_push(&producer->held, send);
    topic->host->held_bytes += memory_of(&send);
    list_push(&topic->holding, &producer->holding);
    timer_start_within(topic->host->env, &producer->patience, PATIENCE_MS);
}

/* The one place where a message's metadata is read. */
static struct entry_info describe(const MessageMetadata *metadata)
{
    return (struct entry_info){
        .publish_ms = (int64_t)metadata->publish_time,
        .deliver_at_ms = metadata->deliver_at_time,
        .messages = metadata->num_messages_in_batch,
        .flags = metadata->has_num_messages_in_batch ? ENTRY_BATCH : 0,
        .key_slot = message_key_slot(metadata),
    };
}

void producer_send(struct producer *producer, struct send_id id, const struct message *message)
{
    struct topic *topic = producer->topic;
    struct held_send send = {id, describe(message->metadata), message->sealed};
    enum err admission = quota_admission(topic);
    if (admission == OK && list_is_empty(&topic->holding))
        append(producer, &send);
    else if (admission == ERR_QUOTA_EXCEPTION || topic->host->held_bytes >= MOST_HELD_BYTES)
        producer_disconnect(producer);
    else
        hold(producer, send);
}

void producers_resume(struct topic *topic)
{
    struct producer *producer;
    while ((producer = list_first(&topic->holding, struct producer, holding)) &&
           quota_admission(topic) == OK) {
        size_t admitted = 0;
        do
            append(producer, &producer->held.items[admitted++]);
        while (admitted < producer->held.count && quota_admission(topic) == OK);

        /* The next room is another's, and all have reason to wait on. */
        list_move_to_end(&topic->holding, &producer->holding);
        drop_held(producer, admitted);
        list_each(struct producer, other, &topic->holding, holding)
            timer_start(topic->host->env, &other->patience, PATIENCE_MS);
    }
    while (quota_admission(topic) == OK &&
           (producer = list_pop(&topic->waiting, struct producer, waiting))) {
        timer_stop(topic->host->env, &producer->patience);
        producer->sink->on_ready(producer);
    }
}
