/* A replicator's traffic: entries come from dispatch, go out in order, and are acknowledged by
 * their receipts. Any trouble rewinds the subscription and starts over with a new producer. */
#include "broker/replication/internal.h"

#include "base/bytes.h"
#include "base/log.h"
#include "broker/topic/producer.h"

#define MOST_IN_FLIGHT 20000
#define MOST_BYTES_IN_FLIGHT (32 * MIB)

#define SHORTEST_REST_MS 100
#define LONGEST_REST_MS SECONDS(5)
#define COMMIT_WAIT_MS 10
#define LONGEST_STOP_MS SECONDS(30)

static struct env *env_of(const struct replicator *replicator)
{
    return replicator->owner->replication->env;
}

/* Sending */

static client_reply_fn on_schema;

static bool is_meant_for(const MessageMetadata *metadata, const char *cluster)
{
    for (size_t i = 0; i < metadata->n_replicate_to; i++)
        if (text_equal(metadata->replicate_to[i], cluster))
            return true;
    return metadata->n_replicate_to == 0;
}

static char *producer_name_of(const struct replicator *replicator, struct arena *arena)
{
    return arena_format(arena, REPLICATOR_PREFIX "%s" REPLICATOR_ARROW "%s%s",
                        replicator->owner->replication->settings->cluster_name, replicator->cluster,
                        generation_suffix(replicator->generation).text);
}

/* Gives the message the other cluster's number for its schema. False if that has to be asked for.
 */
static bool translate_schema(struct replicator *replicator, MessageMetadata *metadata,
                             struct arena *arena)
{
    if (metadata->schema_version.len != sizeof(int64_t))
        return true;
    int64_t number = bytes_peek(metadata->schema_version.data, sizeof(int64_t));
    const struct buffer *theirs = map_get_id(&replicator->schema_versions, number);
    const struct schema_history *history =
        theirs ? NULL
               : schemas_history(replicator->owner->replication->schemas,
                                 topic_family(replicator->owner->topic)->name);
    const struct schema_version *ours = theirs ? NULL : history_version(history, number);
    if (!ours) {
        /* Where the schema has been deleted, its number would name some other one there. */
        metadata->schema_version =
            theirs ? (ProtobufCBinaryData){theirs->capacity, (uint8_t *)theirs->bytes}
                   : (ProtobufCBinaryData){0};
        metadata->has_schema_version = metadata->schema_version.len > 0;
        return true;
    }
    Schema schema = definition_to_wire(&ours->definition, history->name, arena);
    CommandGetOrCreateSchema command = COMMAND_GET_OR_CREATE_SCHEMA__INIT;
    command.topic = (char *)topic_name(replicator->owner->topic);
    command.schema = &schema;
    command.producer_name = producer_name_of(replicator, arena);
    replicator->request =
        client_ask(replicator->link->client, COMMAND_TYPE__GET_OR_CREATE_SCHEMA, &command,
                   COMMAND_TYPE__GET_OR_CREATE_SCHEMA_RESPONSE, on_schema, replicator);
    replicator->awaited_schema = number;
    return false;
}

/* Sends the entry, or skips it. Neither happens if it must wait for its schema. */
static enum err send_one(struct replicator *replicator, struct outgoing *outgoing,
                         struct arena *arena, struct error *error)
{
    const struct topic *topic = replicator->owner->topic;
    struct message message;
    TRY(message_parse(outgoing->entry.data, arena, &message, error));
    MessageMetadata metadata = *message.metadata;
    if (!is_meant_for(&metadata, replicator->cluster))
        outgoing->fate = OUTGOING_SKIPPED;
    if (outgoing->fate == OUTGOING_SKIPPED || !translate_schema(replicator, &metadata, arena))
        return OK;
    metadata.replicated_from = replicator->owner->replication->settings->cluster_name;
    metadata.has_txnid_least_bits = metadata.has_txnid_most_bits = false;
    metadata.has_marker_type &= (outgoing->entry.info.flags & ENTRY_MARKER) != 0;
    if (topic_is_persistent(topic))
        message_set_source_position(
            &metadata, managed_ledger_position(topic_ml(topic), outgoing->entry.seq), arena);
    if (!client_producer_relay(&replicator->producer, &metadata, message.payload))
        return error_set(
            error, ERR_TOO_LARGE,
            "A message exceeds that cluster's maxMessageSize. Raise that, or skip the message");
    return OK;
}

/* Stops sending, and waits for the answers to what has gone, since that would otherwise go again.
 * `failure` may be NULL. */
static void stop(struct replicator *replicator, const char *failure)
{
    replicator->state = REPLICATOR_STOPPING;
    if (!replicator->failure)
        replicator->failure = text_copy(failure);
    timer_start_within(env_of(replicator), &replicator->settle, 0);
    timer_start_within(env_of(replicator), &replicator->deadline, LONGEST_STOP_MS);
}

/* Sending may run inside dispatch, so whatever touches the subscription is left to `settle`. */
static void send_queued(struct replicator *replicator)
{
    while (replicator->sent < replicator->queue.count && replicator->awaited_schema < 0 &&
           replicator->state == REPLICATOR_READY) {
        struct outgoing *outgoing = &replicator->queue.items[replicator->sent];
        struct error error;
        arena_reset(&replicator->arena);
        outgoing->sequence_id = replicator->producer.next_sequence_id;
        if (outgoing->entry.seq >= replicator->generation.end)
            stop(replicator, NULL);
        else if (send_one(replicator, outgoing, &replicator->arena, &error) != OK)
            stop(replicator, error.message);
        if (replicator->state == REPLICATOR_STOPPING || replicator->awaited_schema >= 0)
            return;
        if (outgoing->fate == OUTGOING_SKIPPED)
            timer_start_within(env_of(replicator), &replicator->settle, 0);
        slice_release(outgoing->entry.data);
        outgoing->entry.data = (struct slice){0};
        replicator->sent++;
    }
}

/* Answers */

/* Takes the oldest entry off the queue, and acknowledges it unless it was refused. */
static void retire_first(struct replicator *replicator)
{
    struct subscription *subscription = replicator->consumer->subscription;
    const struct outgoing *first = &replicator->queue.items[replicator->head++];
    replicator->queued_bytes -= first->entry.info.size;
    if (first->fate != OUTGOING_REFUSED) {
        replicator->rest_ms = 0;
        if (topic_is_persistent(replicator->owner->topic))
            subscription_ack(subscription, NULL, first->entry.seq, NULL, 0);
    }
    subscription_wake(subscription);
    if (replicator->head < replicator->queue.count / 2)
        return;
    vec_remove(&replicator->queue, 0, replicator->head);
    replicator->sent -= replicator->head;
    replicator->head = 0;
}

static void retire_settled(struct replicator *replicator)
{
    while (replicator->head < replicator->sent &&
           replicator->queue.items[replicator->head].fate != OUTGOING_PENDING)
        retire_first(replicator);
}

static void settle(struct replicator *replicator)
{
    retire_settled(replicator);
    if (replicator->state == REPLICATOR_STOPPING && replicator->head == replicator->sent)
        replicator_fail(replicator, NULL);
}

static void on_settle(struct timer *timer)
{
    settle(container_of(timer, struct replicator, settle));
}

static void on_schema(void *context, const struct frame *frame, const char *refusal)
{
    struct replicator *replicator = context;
    if (refusal) {
        stop(replicator, refusal);
        return;
    }
    const CommandGetOrCreateSchemaResponse *reply = frame->command;
    struct buffer *theirs = buffer_new(reply->schema_version.len);
    if (theirs->capacity > 0)
        memcpy(theirs->bytes, reply->schema_version.data, theirs->capacity);
    map_put_id(&replicator->schema_versions, replicator->awaited_schema, theirs);
    replicator->awaited_schema = -1;
    send_queued(replicator);
    subscription_wake(replicator->consumer->subscription);
}

/* Pulsar's errors overtake the receipts of earlier sends. Sequence ids never fall along the queue.
 */
static size_t place_of_refused(const struct replicator *replicator, uint64_t sequence_id)
{
    const struct outgoing *items = replicator->queue.items;
    size_t low =
        bisect(at, replicator->head + 1, replicator->sent, items[at].sequence_id <= sequence_id) -
        1;
    return items[low].sequence_id == sequence_id && items[low].fate == OUTGOING_PENDING
               ? low
               : replicator->head;
}

/* Pulsar goes on to store the sends behind one that it refuses, which would then pass for a repeat.
 * A PersistenceError is no refusal: it is also the answer to a repeat that is still being stored.
 */
static void on_send_error(struct replicator *replicator, const CommandSendError *reply)
{
    struct subscription *subscription = replicator->consumer->subscription;
    size_t place = place_of_refused(replicator, reply->sequence_id);
    struct outgoing *refused = &replicator->queue.items[place];
    refused->fate = OUTGOING_REFUSED;
    /* Even with none behind it now, an attempt whose answers were lost may have had some. */
    bool always_alone = replicator->wary && replicator->generation.first == refused->entry.seq;
    if (reply->error != SERVER_ERROR__PersistenceError && !always_alone && !replicator->has_split &&
        subscription_is_durable(subscription)) {
        generation_split(subscription, refused->entry.seq);
        replicator->has_split = true;
    }
    replicator->wary = true;
    SCRATCH_TEXT(reason) = text_format("%s: %s", server_error_name(reply->error), reply->message);
    stop(replicator, reason);
}

/* True if a send awaits its answer. Otherwise the answer is out of turn, and the replicator fails.
 */
static bool takes_answer(struct replicator *replicator)
{
    retire_settled(replicator);
    if (replicator->head < replicator->sent)
        return true;
    replicator_fail(replicator, "A reply came out of turn");
    return false;
}

/* Receipts come in the order of the sends, and each attempt has a producer id of its own. */
static void on_confirmed(struct client_producer *producer, UNUSED int64_t count)
{
    struct replicator *replicator = container_of(producer, struct replicator, producer);
    if (!takes_answer(replicator))
        return;
    replicator->wary &= replicator->state == REPLICATOR_STOPPING;
    retire_first(replicator);
    settle(replicator);
}

static enum err on_failed(struct client_producer *producer, const CommandSendError *refusal,
                          UNUSED struct error *error)
{
    struct replicator *replicator = container_of(producer, struct replicator, producer);
    if (!refusal) {
        retire_settled(replicator);
        replicator_fail(replicator, "The other cluster closed the producer");
    } else if (takes_answer(replicator)) {
        on_send_error(replicator, refusal);
    }
    return OK;
}

/* The consumer */

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct replicator *replicator = consumer->client;
    struct entry entry = *delivery->entry;
    entry.data = entry.data.owner ? slice_share(entry.data) : slice_keep(entry.data);
    vec_push(&replicator->queue, (struct outgoing){.entry = entry});
    replicator->queued_bytes += entry.info.size;
    consumer->permits = INT32_MAX; /* has_room() does the limiting */
    send_queued(replicator);
}

static bool has_room(struct consumer *consumer)
{
    struct replicator *replicator = consumer->client;
    bool lossy = !topic_is_persistent(replicator->owner->topic);
    return replicator->state == REPLICATOR_READY &&
           replicator->queue.count - replicator->head < (replicator->wary ? 1 : MOST_IN_FLIGHT) &&
           replicator->queued_bytes < MOST_BYTES_IN_FLIGHT &&
           (lossy || (replicator->awaited_schema < 0 &&
                      stream_is_writable(replicator->link->client->stream)));
}

static void ignore_active_change(UNUSED struct consumer *consumer, UNUSED bool active)
{
}

/* An unload, a seek or a deleted subscription closes the consumer. The replicator attaches again
 * after its rest. */
static void on_disconnect(struct consumer *consumer)
{
    struct replicator *replicator = consumer->client;
    replicator->consumer = NULL;
    replicator->rest_ms = 0;
    replicator_fail(replicator, NULL);
}

static void attach(struct replicator *replicator, bool at_start)
{
    static const struct consumer_sink sink = {deliver, has_room, ignore_active_change, NULL,
                                              on_disconnect};
    struct topic *topic = replicator->owner->topic;
    SCRATCH_TEXT(name) = text_format(REPLICATOR_PREFIX "%s", replicator->cluster);
    struct subscription *subscription = topic_find_subscription(topic, name);
    bool earliest = topic_host_of(topic)->settings->remote.start_at == REPLICATE_FROM_EARLIEST;
    bool is_new = !subscription;
    if (is_new)
        subscription =
            topic_create_subscription(topic, name,
                                      earliest ? managed_ledger_first(topic_ml(topic))
                                               : txn_buffer_read_end(topic_txn_buffer(topic)),
                                      topic_is_persistent(topic), NULL);
    if (is_new || at_start)
        generation_begin(subscription, is_new);
    replicator->barrier = store_barrier(topic_host_of(topic)->store);
    struct consumer_options options = {.name = name,
                                       .epoch = NO_EPOCH,
                                       .sink = &sink,
                                       .client = replicator,
                                       .outbound = replicator->status};
    struct error error;
    INVARIANT(consumer_open(subscription, &options, &replicator->consumer, &error) == OK);
    consumer_flow(replicator->consumer, INT32_MAX);
}

/* Its life */

static void drop_traffic(struct replicator *replicator)
{
    link_leave(replicator);
    vec_each(outgoing, &replicator->queue)
        slice_release(outgoing->entry.data);
    vec_free(&replicator->queue);
    replicator->head = replicator->sent = replicator->queued_bytes = 0;
    map_clear(&replicator->schema_versions, free);
    replicator->awaited_schema = -1;
    free(replicator->failure);
    replicator->failure = NULL;
    replicator->has_split = false;
    arena_free(&replicator->arena);
    timer_stop(env_of(replicator), &replicator->settle);
}

void replicator_fail(struct replicator *replicator, const char *reason)
{
    /* Under its new name, what was confirmed behind a refusal would not be known for a repeat. */
    if (replicator->has_split && replicator->consumer) {
        cursor_save(subscription_cursor(replicator->consumer->subscription));
        replicator->barrier = store_barrier(topic_host_of(replicator->owner->topic)->store);
    }
    json_t *cause = json_of_text(replicator->failure ? replicator->failure : reason);
    drop_traffic(replicator);
    if (replicator->consumer)
        consumer_redeliver_all(replicator->consumer);
    replicator->state = REPLICATOR_RESTING;
    int64_t rest_ms = clamp(2 * replicator->rest_ms, SHORTEST_REST_MS, LONGEST_REST_MS);
    timer_start(env_of(replicator), &replicator->deadline, rest_ms);
    /* Most failures pass at once, so only one that lasts is logged. */
    if (cause && rest_ms == LONGEST_REST_MS && replicator->rest_ms < rest_ms)
        log_warn("Cannot replicate %s to %s: %s", topic_name(replicator->owner->topic),
                 replicator->cluster, json_string_value(cause));
    replicator->rest_ms = rest_ms;

    json_put(replicator->status, "connected", json_false());
    json_put(replicator->status, "lastError", cause);
    json_object_del(replicator->status, "outboundConnection");
    json_object_del(replicator->status, "outboundConnectedSince");
}

static void on_opened(struct client_producer *producer, const struct frame *reply,
                      const char *refusal)
{
    struct replicator *replicator = container_of(producer, struct replicator, producer);
    if (refusal) {
        handshake_on_refusal(replicator, reply, refusal);
        return;
    }
    struct env *env = env_of(replicator);
    replicator->state = REPLICATOR_READY;
    timer_stop(env, &replicator->deadline);
    if (cursor_backlog(subscription_cursor(replicator->consumer->subscription)) == 0)
        replicator->rest_ms = 0;
    json_object_del(replicator->status, "lastError");
    json_put(replicator->status, "connected", json_true());
    json_put(replicator->status, "outboundConnection", json_of_text(replicator->link->url));
    json_put(replicator->status, "outboundConnectedSince",
             json_string(text_of_time(env->wall_ms).text));
    subscription_wake(replicator->consumer->subscription);
    snapshots_on_upkeep(replicator->owner);
}

void replicator_open_producer(struct replicator *replicator)
{
    static const struct client_producer_handler handler = {on_opened, on_confirmed, on_failed};
    const struct replication *replication = replicator->owner->replication;
    const struct topic *topic = replicator->owner->topic;
    const struct schema_history *history =
        schemas_history(replication->schemas, topic_family(topic)->name);
    SCRATCH_ARENA(arena);
    Schema schema;

    const struct subscription *subscription = replicator->consumer->subscription;
    replicator->generation = generation_at(subscription, subscription_cursor(subscription)->floor);
    struct client_producer_options options = {.topic = (char *)topic_name(topic),
                                              .name = producer_name_of(replicator, &arena),
                                              .encrypted =
                                                  topic_policies(topic)->encryption_required,
                                              .replicator = true};
    if (replicator->needs_schema && history_latest(history)) {
        schema = definition_to_wire(&history_latest(history)->definition, history->name, &arena);
        options.schema = &schema;
    }
    client_producer_open(&replicator->producer, replicator->link->client, &options, &handler);
}

void replicator_on_writable(struct replicator *replicator)
{
    subscription_wake(replicator->consumer->subscription);
}

static void on_deadline(struct timer *timer)
{
    struct replicator *replicator = container_of(timer, struct replicator, deadline);
    if (replicator->state != REPLICATOR_RESTING) {
        replicator_fail(replicator, "The other cluster did not answer");
        return;
    }
    if (!replicator->consumer)
        attach(replicator, false);
    if (store_has_passed(topic_host_of(replicator->owner->topic)->store, replicator->barrier))
        handshake_begin(replicator);
    else
        timer_start(env_of(replicator), timer, COMMIT_WAIT_MS);
}

struct replicator *replicator_new(struct replicated *owner, const char *cluster)
{
    struct replicator *replicator = allocate(sizeof(*replicator));
    *replicator = (struct replicator){
        .owner = owner,
        .cluster = text_copy(cluster),
        .status = json_pack("{sb}", "connected", false),
        .deadline.fire = on_deadline,
        .settle.fire = on_settle,
        .awaited_schema = -1,
    };
    attach(replicator, true);
    timer_start(env_of(replicator), &replicator->deadline, 0);
    return replicator;
}

void replicator_free(struct replicator *replicator)
{
    drop_traffic(replicator);
    timer_stop(env_of(replicator), &replicator->deadline);
    if (replicator->consumer)
        consumer_close(replicator->consumer);
    json_decref(replicator->status);
    free(replicator->cluster);
    free(replicator);
}
