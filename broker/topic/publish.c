/* The publish path. */
#include "broker/topic/internal.h"

#include "base/stream.h"
#include "broker/dispatch/broadcast.h"
#include "broker/topic/chunked.h"
#include "broker/topic/deduplication.h"

/* A send that meets a full backlog waits here, so that a producer paced by its consumers resumes
 * the moment there is room. If none comes, or too much waits, the producer is disconnected as in
 * Pulsar, and its client does the holding. The socket is never paused for a quota, because it may
 * also carry the acknowledgements that would make room. */
#define HOLD_TIMEOUT_MS 500
#define MOST_HELD_BYTES (32 * MIB)

/* A send over a publish rate waits here too, for as long as it takes. Only a producer that is this
 * far ahead has its socket paused, so that pings and acknowledgements are usually still read. */
#define MOST_THROTTLED_BYTES (4 * MIB)

/* Beyond MOST_HELD_BYTES come the large sends that were under way, and a small one from each
 * connection. Should those ever add up to this, their clients have to do the holding. */
#define MOST_HELD_FOR_ANY_REASON (256 * MIB)

static int64_t memory_of(const struct send *send)
{
    return sizeof(*send) + (send->refusal ? sizeof(*send->refusal) : send->data.size);
}

static void drop_held(struct producer *producer, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        producer->topic->host->held_bytes -= memory_of(&producer->held.items[i]);
        producer->held_bytes -= memory_of(&producer->held.items[i]);
        slice_release(producer->held.items[i].data);
        free(producer->held.items[i].refusal);
    }
    vec_remove(&producer->held, 0, count);
    if (producer->held.count > 0)
        return;
    vec_free(&producer->held);
    list_remove(&producer->holding);
    timer_stop(producer->topic->host->env, &producer->hold_timeout);
}

void publish_drop_held(struct producer *producer)
{
    drop_held(producer, producer->held.count);
}

/* Neither counted nor deduplicated: a repeat does no harm. */
static void append_marker(struct producer *producer, const struct send *send)
{
    struct topic *topic = producer->topic;
    struct entry entry = {managed_ledger_append(topic->core.ml, &send->info, send->data),
                          send->info, send->data};
    producer->sink->on_appended(producer, send->id,
                                managed_ledger_position(topic->core.ml, entry.seq));
    if (producer->may_move_subscriptions)
        topic->host->on_marker(topic, &entry);
}

/* A large send pays as it begins, so that the rate lets in no others while it arrives. */
static void prepay(struct producer *producer, size_t size)
{
    publish_rate_charge(producer->topic, (struct amount){1, (int64_t)size});
    producer->prepaid = true;
}

static void charge_rate(const struct producer *producer, const struct send *send)
{
    publish_rate_charge(producer->topic, (struct amount){send->info.messages - send->prepaid,
                                                         send->prepaid ? 0 : send->data.size});
}

static struct position store_message(struct producer *producer, const struct send *send)
{
    struct topic_core *core = &producer->topic->core;
    int64_t now_ms = producer->topic->host->env->now_ms;
    meter_add(&producer->published, now_ms, send->info.messages, send->data.size);
    meter_add(&core->published, now_ms, send->info.messages, send->data.size);
    if (send->info.flags & ENTRY_LAST_CHUNK) {
        meter_add(&producer->chunked, now_ms, 1, 0);
        producer->topic->has_had_chunks = true;
    }
    if (publish_rate_applies(producer->topic))
        charge_rate(producer, send);
    /* As in Pulsar, every message of a non-persistent topic has the id 0:0. */
    int64_t seq = 0;
    if (topic_is_persistent(producer->topic)) {
        seq = managed_ledger_append(core->ml, &send->info, send->data);
    } else {
        producer->topic->broadcasts++;
        topic_core_broadcast(core, &(struct entry){seq, send->info, send->data});
    }
    return managed_ledger_position(core->ml, seq);
}

/* Returns false if the send is in a transaction that has ended. */
static bool join_txn(struct topic *topic, int64_t id)
{
    struct transaction *txn = id != 0 ? map_get_id(&topic->host->coordinator.open, id) : NULL;
    if (txn)
        txn_buffer_join(&topic->core.txns, txn);
    return id == 0 || txn;
}

/* Returns the position for the send's receipt. */
static struct position append_message(struct producer *producer, const struct send *send)
{
    struct send fresh = *send;
    if (!join_txn(producer->topic, send->info.txn) || !send_deduplicate(producer, &fresh))
        return (struct position){-1, -1};
    struct position position = store_message(producer, &fresh);
    if (fresh.data.data != send->data.data)
        slice_release(fresh.data);
    return position;
}

/* A replicator may begin in the middle of a message. */
static enum err check_chunk(struct producer *producer, const struct send *send, struct error *error)
{
    if (!(send->info.flags & ENTRY_CHUNK) || producer->source || send_is_repeat(producer, send) ||
        !chunked_leaves_gap(producer, send->data))
        return OK;
    return error_set(error, ERR_NOT_ALLOWED, "An earlier chunk of this message was not stored");
}

static void append(struct producer *producer, const struct send *send)
{
    if (send->info.flags & ENTRY_MARKER)
        append_marker(producer, send);
    else
        producer->sink->on_appended(producer, send->id, append_message(producer, send));
}

/* Returns false if the producer must go. A fault is drawn here, and not when the send arrives, so
 * that none is spent on a send that an earlier one takes down with it. */
static bool append_despite_faults(struct producer *producer, const struct send *send)
{
    struct faults *faults = &producer->topic->host->faults;
    struct fault_target target = {.topic = producer->topic->name};
    struct error error;
    if (faults_drop(faults, target.topic, producer->stream))
        return false;
    if (faults_fail(faults, FAULT_FAIL_SEND, target, &error) != OK)
        return producer->sink->on_send_refused(producer, send->id, &error);
    const struct fault *loss = faults_strike(faults, FAULT_LOSE_RECEIPT, target);
    if (!loss) {
        append(producer, send);
        return true;
    }
    append_message(producer, send);
    return !loss->disconnect;
}

const struct fault *publish_fault(const struct topic *topic)
{
    const struct faults *faults = &topic->host->faults;
    uint32_t kinds =
        FAULT_FAIL_SEND | FAULT_LOSE_RECEIPT | FAULT_DELAY_SEND | FAULT_DROP_CONNECTIONS;
    return faults_armed(faults, kinds)
               ? faults_find(faults, kinds, (struct fault_target){.topic = topic->name})
               : NULL;
}

static bool may_meet_fault(const struct topic *topic, const struct send *send)
{
    return publish_fault(topic) && !(send->info.flags & ENTRY_MARKER);
}

static void hold(struct producer *producer, struct send send)
{
    struct topic *topic = producer->topic;
    if (!send.refusal && !send.unread)
        send.data = slice_keep(send.data);
    vec_push(&producer->held, send);
    topic->host->held_bytes += memory_of(&send);
    producer->held_bytes += memory_of(&send);
    list_push(&topic->holding, &producer->holding);
    if (quota_admission(topic) != OK)
        timer_start_within(topic->host->env, &producer->hold_timeout, HOLD_TIMEOUT_MS);
    /* One producer's delay is not another's. */
    if (timer_is_running(&topic->lag))
        upkeep_now(topic);
}

/* Every send that a fault may strike is held, if only until later in the turn. */
static void hold_for_faults(struct producer *producer, struct send send)
{
    struct topic *topic = producer->topic;
    const struct fault *delay = faults_strike(&topic->host->faults, FAULT_DELAY_SEND,
                                              (struct fault_target){.topic = topic->name});
    if (delay) {
        send.delayed_by = delay->id;
        send.due_ms = topic->host->env->now_ms + delay->delay_ms;
    }
    hold(producer, send);
    upkeep_now(topic);
}

static uint32_t flags_of(const MessageMetadata *metadata)
{
    uint32_t flags = (metadata->has_num_messages_in_batch ? ENTRY_BATCH : 0) |
                     (metadata->replicated_from ? ENTRY_REPLICATED : 0);
    if (metadata->num_chunks_from_msg > 1)
        flags |= ENTRY_CHUNK | (metadata->chunk_id == 0 ? ENTRY_FIRST_CHUNK : 0) |
                 (metadata->chunk_id == metadata->num_chunks_from_msg - 1 ? ENTRY_LAST_CHUNK : 0);
    return flags;
}

/* What dispatch and the policies need, so that they never parse a message. */
static struct entry_info describe(const MessageMetadata *metadata)
{
    return (struct entry_info){
        .publish_ms = (int64_t)metadata->publish_time,
        .deliver_at_ms = metadata->deliver_at_time,
        .messages = metadata->num_messages_in_batch,
        .flags = flags_of(metadata),
        .key_slot = message_key_slot(metadata),
    };
}

static enum err too_large(int64_t largest, struct error *error)
{
    return error_set(error, ERR_TOO_LARGE, "Exceed maximum message size of %" PRId64 " bytes",
                     largest);
}

enum err topic_check_size(const struct topic *topic, size_t size, struct error *error)
{
    int64_t largest = topic->host->settings->max_message_size;
    return (int64_t)size > largest ? too_large(largest, error) : OK;
}

static enum err check_send(const struct topic *topic, const struct send *send,
                           const MessageMetadata *metadata, struct error *error)
{
    const struct policies *policies = &topic->core.policies;
    if (policies->max_message_size > 0 && (int64_t)send->data.size > policies->max_message_size &&
        !(send->info.flags & ENTRY_CHUNK))
        return too_large(policies->max_message_size, error);
    if (topic_is_persistent(topic) && !store_can_take(topic->host->store, send->data.size))
        return error_set(error, ERR_TOO_LARGE,
                         "The broker's disk has no room for a message of %zu bytes",
                         send->data.size);
    if (send->info.txn != 0 && !topic_is_persistent(topic))
        return error_set(error, ERR_NOT_ALLOWED,
                         "A non-persistent topic takes no part in transactions");
    const struct delayed_delivery *delays = &policies->delayed_delivery;
    if (delays->active && delays->longest_ms > 0 && send->info.deliver_at_ms > 0 &&
        send->info.deliver_at_ms - max(send->info.publish_ms, 0) > delays->longest_ms)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Exceeds max allowed delivery delay of %" PRId64 " milliseconds",
                         delays->longest_ms);
    /* Pulsar's code for this makes clients reconnect, and send the same again. */
    if (policies->encryption_required && metadata->n_encryption_keys == 0 &&
        !(send->info.flags & ENTRY_MARKER))
        return error_set(error, ERR_NOT_ALLOWED, "Messages must be encrypted");
    return OK;
}

static uint32_t origin_flags(const struct producer *producer, const MessageMetadata *metadata)
{
    bool marker = metadata->has_marker_type && topic_is_persistent(producer->topic);
    return producer->source ? ENTRY_REPLICATED | (marker ? ENTRY_MARKER : 0) : 0;
}

static bool is_within_rate(struct topic *topic)
{
    return !publish_rate_applies(topic) || publish_rate_allows(topic);
}

static bool has_no_queue(struct topic *topic)
{
    return list_is_empty(&topic->holding) && is_within_rate(topic);
}

bool topic_takes_send_now(struct topic *topic)
{
    return quota_admission(topic) == OK && has_no_queue(topic);
}

static bool is_too_much_to_hold(const struct topic *topic, enum err admission)
{
    return admission == ERR_QUOTA_EXCEPTION ||
           topic->host->held_bytes >=
               (admission == OK ? MOST_HELD_FOR_ANY_REASON : MOST_HELD_BYTES);
}

enum err producer_send(struct producer *producer, struct send_id id, int64_t txn,
                       const struct message *message, struct error *error)
{
    struct topic *topic = producer->topic;
    struct send send = {.id = id, .info = describe(message->metadata), .data = message->sealed};
    send.info.size = send.data.size;
    send.info.txn = txn;
    send.prepaid = producer->prepaid;
    producer->prepaid = false;
    send.info.flags |= origin_flags(producer, message->metadata);
    TRY(batch_check_count(message, error));
    send_identify(producer, message, &send);
    /* A replicator takes a refusal to mean that the message has never been stored. */
    if (!producer->source || !send_is_repeat(producer, &send))
        TRY(check_send(topic, &send, message->metadata, error));

    enum err admission = quota_admission(topic);
    bool faulty = may_meet_fault(topic, &send);
    if (admission == OK && !faulty &&
        (send.prepaid ? producer->held.count == 0 : has_no_queue(topic))) {
        TRY(check_chunk(producer, &send, error));
        append(producer, &send);
    } else if (is_too_much_to_hold(topic, admission)) {
        producer_disconnect(producer);
    } else if (faulty) {
        hold_for_faults(producer, send);
    } else {
        hold(producer, send);
    }
    return OK;
}

enum err topic_append(struct topic *topic, const struct message *message, struct error *error)
{
    struct send send = {.info = describe(message->metadata), .data = message->sealed};
    TRY(topic_check_size(topic, send.data.size, error));
    TRY(check_send(topic, &send, message->metadata, error));
    if (topic->core.terminated)
        return error_set(error, ERR_TERMINATED, "Topic was already terminated");
    if (store_is_full(topic->host->store))
        return error_set(error, ERR_DISK_FULL, "The broker's disk is nearly full");
    meter_add(&topic->core.published, topic->host->env->now_ms, send.info.messages, send.data.size);
    managed_ledger_append(topic->core.ml, &send.info, send.data);
    return OK;
}

void producer_refuse_send(struct producer *producer, struct send_id id, const struct error *error)
{
    struct topic *topic = producer->topic;
    if (producer->held.count == 0) {
        if (!producer->sink->on_send_refused(producer, id, error))
            producer_disconnect(producer);
    } else if (is_too_much_to_hold(topic, quota_admission(topic))) {
        producer_disconnect(producer);
    } else {
        struct error *refusal = allocate(sizeof(*refusal));
        *refusal = *error;
        hold(producer, (struct send){.id = id, .refusal = refusal});
    }
}

bool producer_is_far_ahead(struct producer *producer)
{
    return producer->held_bytes > 0 &&
           (producer->held_bytes >= MOST_THROTTLED_BYTES || vec_last(&producer->held)->unread ||
            producer->topic->host->held_bytes >= MOST_HELD_BYTES) &&
           quota_admission(producer->topic) == OK;
}

bool producer_expect_send(struct producer *producer, size_t size)
{
    struct topic *topic = producer->topic;
    if (producer->prepaid || !publish_rate_applies(topic) ||
        topic->host->held_bytes < MOST_HELD_BYTES || quota_admission(topic) != OK)
        return true;
    if (has_no_queue(topic))
        prepay(producer, size);
    else
        hold(producer, (struct send){.info.size = size, .unread = true});
    return producer->prepaid;
}

static bool has_room(struct topic *topic)
{
    return quota_admission(topic) == OK && is_within_rate(topic);
}

static const struct fault *delay_of(const struct topic *topic, const struct send *send)
{
    return send->due_ms > topic->host->env->now_ms
               ? faults_get(&topic->host->faults, send->delayed_by)
               : NULL;
}

const struct fault *publish_delay(struct topic *topic)
{
    list_each(struct producer, producer, &topic->holding, holding) {
        const struct fault *delay = delay_of(topic, &producer->held.items[0]);
        if (delay)
            return delay;
    }
    return NULL;
}

/* If not, the topic's upkeep runs when it is. */
static bool is_due(struct topic *topic, const struct send *send)
{
    struct env *env = topic->host->env;
    if (!delay_of(topic, send))
        return true;
    timer_start_within(env, &topic->lag, send->due_ms - env->now_ms);
    return false;
}

/* Answers as many of its held sends as there is room for. The producer may be gone afterwards. */
static void admit_held(struct producer *producer)
{
    struct topic *topic = producer->topic;
    size_t count = 0;
    bool stays = true;
    struct error error;
    for (; stays && count < producer->held.count; count++) {
        const struct send *send = &producer->held.items[count];
        if (send->refusal)
            stays = producer->sink->on_send_refused(producer, send->id, send->refusal);
        else if (!is_due(topic, send) || !has_room(topic))
            break;
        else if (send->unread)
            prepay(producer, send->info.size);
        else if (check_chunk(producer, send, &error) != OK)
            stays = producer->sink->on_send_refused(producer, send->id, &error);
        else if (may_meet_fault(topic, send))
            stays = append_despite_faults(producer, send);
        else
            append(producer, send);
    }
    drop_held(producer, count);
    if (!stays || (producer->leaving && producer->held.count == 0))
        producer_disconnect(producer);
    else if (producer->sink->on_caught_up && !producer_is_far_ahead(producer))
        producer->sink->on_caught_up(producer);
}

void publish_resume(struct topic *topic)
{
    struct env *env = topic->host->env;
    bool moved = false;
    for (size_t left = list_length(&topic->holding); left > 0 && has_room(topic); left--) {
        struct producer *producer = list_first(&topic->holding, struct producer, holding);
        /* The next room is another's. */
        list_move_to_end(&topic->holding, &producer->holding);
        admit_held(producer);
        moved = true;
    }
    /* The hold timeout runs while the backlog is full, from when anyone last got in. */
    list_each(struct producer, waiting, &topic->holding, holding) {
        if (moved || quota_admission(topic) == OK)
            timer_stop(env, &waiting->hold_timeout);
        if (quota_admission(topic) != OK)
            timer_start_within(env, &waiting->hold_timeout, HOLD_TIMEOUT_MS);
    }
}
