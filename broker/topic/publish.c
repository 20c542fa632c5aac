/* The publish path: a send is described, checked, and appended unless it must wait. */
#include "broker/topic/internal.h"

#include "broker/topic/chunked.h"
#include "broker/topic/deduplication.h"

/* The broker's timestamp takes the publish time's place in the row, so every search by time goes by
 * it. */
static int64_t append_entry(struct topic *topic, const struct send *send)
{
    tally_write(&topic->host->tallies, &topic->core.tallies, (int64_t)send->data.size);
    if (!topic->host->gives_timestamp)
        return managed_ledger_append(topic->core.ml, &send->info, send->data);
    struct entry_info info = send->info;
    info.publish_ms = topic->host->env->wall_ms;
    info.flags |= ENTRY_STAMPED;
    return managed_ledger_append(topic->core.ml, &info, send->data);
}

BrokerEntryMetadata topic_entry_metadata(const struct topic *topic, const struct entry_info *info)
{
    BrokerEntryMetadata metadata = BROKER_ENTRY_METADATA__INIT;
    if (topic->host->gives_timestamp && info->flags & ENTRY_STAMPED)
        SET(metadata, broker_timestamp, info->publish_ms);
    if (topic->host->gives_index && topic_is_persistent(topic) && info->messages_before != NO_INDEX)
        SET(metadata, index, info->messages_before + info->messages - 1);
    return metadata;
}

/* A marker is neither counted nor deduplicated, since a repeat does no harm. */
static void append_marker(struct producer *producer, const struct send *send)
{
    struct topic *topic = producer->topic;
    struct entry entry = {append_entry(topic, send), send->info, send->data};
    producer->sink->on_appended(producer, send->id,
                                managed_ledger_position(topic->core.ml, entry.seq));
    if (producer->may_move_subscriptions)
        topic->host->on_marker(topic, &entry);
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
        seq = append_entry(producer->topic, send);
    } else {
        producer->topic->broadcasts++;
        struct entry entry = {seq, send->info, send->data};
        topic_core_broadcast(core, &entry);
        producer->topic->host->on_broadcast(producer->topic, &entry);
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
enum err send_check_chunk(struct producer *producer, const struct send *send, struct error *error)
{
    if (!(send->info.flags & ENTRY_CHUNK) || producer->source || send_is_repeat(producer, send) ||
        !chunked_leaves_gap(producer, send->data))
        return OK;
    return error_set(error, ERR_NOT_ALLOWED, "An earlier chunk of this message was not stored");
}

void send_append(struct producer *producer, const struct send *send, bool answered)
{
    if (send->info.flags & ENTRY_MARKER) {
        append_marker(producer, send);
        return;
    }
    struct position position = append_message(producer, send);
    if (answered)
        producer->sink->on_appended(producer, send->id, position);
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

static enum err check_writable(const struct topic *topic, struct error *error)
{
    if (topic_is_shadow(topic))
        return error_set(error, ERR_NOT_ALLOWED, "Cannot send messages to a shadow topic");
    return OK;
}

static enum err check_send(const struct topic *topic, const struct send *send,
                           const MessageMetadata *metadata, struct error *error)
{
    const struct policies *policies = topic->core.policies;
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

static inline void prefetch(const void *memory, size_t size)
{
    const size_t line = 64;
    for (size_t at = 0; at < size; at += line)
        __builtin_prefetch((const char *)memory + at);
    __builtin_prefetch((const char *)memory + size - 1);
}

void producer_prefetch(const struct producer *producer)
{
    prefetch(producer, offsetof(struct producer, stream));
    prefetch(producer->topic, offsetof(struct topic, core.dispatcher));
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
    TRY(check_writable(topic, error));
    TRY(batch_check_count(message, error));
    send_identify(producer, message, &send);
    /* A replicator takes a refusal to mean that the message has never been stored. */
    if (!producer->source || !send_is_repeat(producer, &send))
        TRY(check_send(topic, &send, message->metadata, error));

    if (send_must_wait(producer, &send))
        return OK;
    TRY(send_check_chunk(producer, &send, error));
    send_append(producer, &send, true);
    return OK;
}

enum err topic_append(struct topic *topic, const struct message *message, struct error *error)
{
    struct send send = {.info = describe(message->metadata), .data = message->sealed};
    TRY(check_writable(topic, error));
    TRY(topic_check_size(topic, send.data.size, error));
    TRY(check_send(topic, &send, message->metadata, error));
    if (topic->core.terminated)
        return error_set(error, ERR_TERMINATED, "Topic was already terminated");
    if (store_is_full(topic->host->store))
        return error_set(error, ERR_DISK_FULL, "The broker's disk is nearly full");
    meter_add(&topic->core.published, topic->host->env->now_ms, send.info.messages, send.data.size);
    append_entry(topic, &send);
    return OK;
}
