/* Deduplication: the highest sequence id stored under each producer name. It is saved in the commit
 * of the entry that raised it, so it is exact across a crash and needs no snapshots. */
#include "broker/topic/internal.h"

#include "broker/metadata/records.h"
#include "broker/topic/chunked.h"
#include "broker/topic/deduplication.h"
#include "broker/topic/skipped_ids.h"
#include "broker/topic/stretches.h"
#include "proto/message_id.h"
#include "proto/properties.h"

#define SOURCE_POSITION_PROPERTY "__MSG_PROP_REPL_SOURCE_POSITION"
#define MOST_STEPS_FOR_ROOM 16

struct sequence {
    struct topic *topic;
    int64_t id; /* of its record */
    char *name;
    int64_t highest;
    int64_t gapless_from; /* every id from this one to `highest` is stored */
    struct seqset skipped;
    int64_t departed_ms; /* when its producer left; if it had not, when the broker started */
    struct list unsaved;

    /* A replicator's sequence has these in place of ids. */
    struct stretches positions;
    int64_t published_ms;     /* the latest publish time that it has brought */
    bool under_way;           /* its present producer has stored something */
    struct position previous; /* what that producer stored last */
};

static struct sequence *sequence_new(struct topic *topic, int64_t id, const char *name,
                                     int64_t highest)
{
    struct sequence *sequence = allocate(sizeof(*sequence));
    *sequence =
        (struct sequence){topic,   id,      text_copy(name),
                          highest, highest, .departed_ms = store_now_ms(topic->host->store)};
    map_put(&topic->sequences, name, sequence);
    return sequence;
}

bool sequence_load(void *context, int64_t id, const char *name, json_t *record)
{
    struct topic *topic = topic_by_id(context, json_int_at(record, "topic"));
    if (!topic)
        return false;
    struct sequence *sequence = sequence_new(topic, id, name, json_int_at(record, "highest"));
    sequence->gapless_from -= json_int_at(record, "gapless");
    skipped_ids_load(&sequence->skipped, record);
    stretches_load(&sequence->positions, json_object_get(record, "positions"));
    /* A record without stretches stands for every position up to its highest. */
    struct position highest = {json_int_at(record, "sourceLedger"), sequence->highest};
    if (sequence->positions.list.count == 0 && text_after(name, REPLICATOR_PREFIX))
        stretches_add(&sequence->positions, (struct stretch){.last = highest});
    sequence->published_ms = json_int_at(record, "published");
    if (json_object_get(record, "departed"))
        sequence->departed_ms = json_int_at(record, "departed");
    return true;
}

static void sequence_free(void *memory)
{
    struct sequence *sequence = memory;
    list_remove(&sequence->unsaved);
    seqset_clear(&sequence->skipped);
    vec_free(&sequence->positions.list);
    free(sequence->name);
    free(sequence);
}

static void sequence_erase(struct sequence *sequence)
{
    store_delete_record(sequence->topic->host->store, RECORD_SEQUENCE, sequence->id);
    sequence_free(map_remove(&sequence->topic->sequences, sequence->name));
}

void sequences_free(struct topic *topic)
{
    map_clear(&topic->sequences, sequence_free);
}

void sequences_erase(struct topic *topic)
{
    map_each(struct sequence, sequence, &topic->sequences)
        sequence_erase(sequence);
}

int64_t producer_last_sequence_id(const struct producer *producer)
{
    const struct sequence *sequence = map_get(&producer->topic->sequences, producer->name);
    return sequence && !producer->source ? sequence->highest : -1;
}

static void move_to_end(struct sequence *sequence)
{
    struct map *sequences = &sequence->topic->sequences;
    map_put(sequences, sequence->name, map_remove(sequences, sequence->name));
}

/* The map has the names in the order that their producers left. Those connected always stay, and
 * are moved out of the way. A few steps for each new name are enough to keep up. */
static void make_room(struct topic *topic)
{
    int64_t most = topic->host->settings->deduplication_max_producers;
    for (int steps = 0;
         steps < MOST_STEPS_FOR_ROOM && (int64_t)map_count(&topic->sequences) >= max(most, 1);
         steps++) {
        struct sequence *oldest = map_first(&topic->sequences);
        if (map_get(&topic->producers, oldest->name))
            move_to_end(oldest);
        else
            sequence_erase(oldest);
    }
}

/* What a send is known by */

struct position message_source_position(const MessageMetadata *metadata)
{
    const Property *property = property_find(metadata, SOURCE_POSITION_PROPERTY);
    struct message_id id = {.position = {-1, -1}};
    if (property && property->value.len > 0)
        message_id_from_text(
            text_short("%.*s", (int)property->value.len, property->value.data).text, &id);
    return id.position;
}

void message_set_source_position(MessageMetadata *metadata, struct position position,
                                 struct arena *arena)
{
    property_set(metadata, SOURCE_POSITION_PROPERTY, text_of_position(position).text, arena);
}

/* Java names a batch's first and last ids. The others name one, and its members have the rest. */
void send_identify(const struct producer *producer, const struct message *message,
                   struct send *send)
{
    if (producer->source) {
        struct position source = message_source_position(message->metadata);
        send->source_ledger = source.ledger_id;
        send->ids = (struct sequence_ids){source.entry_id, source.entry_id};
        return;
    }
    int64_t named = (int64_t)send->id.sequence_id;
    int64_t highest =
        max((int64_t)send->id.highest_sequence_id, (int64_t)message->metadata->highest_sequence_id);
    send->ids = (struct sequence_ids){named, max(named, highest)};
    if (!producer->topic->core.policies->deduplication || highest > 0 ||
        !(send->info.flags & ENTRY_BATCH))
        return;
    if (send->info.messages == 1 || batch_sequence_ids(message, &send->ids)) {
        send->ids.last = max(send->ids.last, named);
    } else if (producer->gives_first_id) {
        send->ids.last = min(named, INT64_MAX - MOST_MESSAGES_IN_BATCH) + send->info.messages - 1;
        send->may_hide_ids = true;
    } else {
        return;
    }
    send->may_be_by_key = send->ids.first >= 0 && send->ids.last < SEQ_NONE;
}

/* Judging it */

static struct position source_position_of(const struct send *send)
{
    return (struct position){send->source_ledger, send->ids.last};
}

/* A message that is later than any before it is no repeat, so an old position must be reused. */
static bool source_has_started_over(const struct sequence *sequence, const struct send *send)
{
    return sequence->published_ms > 0 && send->info.publish_ms > sequence->published_ms &&
           sequence->positions.list.count > 0 &&
           !position_is_before(vec_last(&sequence->positions.list)->last, source_position_of(send));
}

bool send_is_repeat(const struct producer *producer, const struct send *send)
{
    const struct sequence *sequence = map_get(&producer->topic->sequences, producer->name);
    if (!sequence || send->source_ledger < 0) /* an old Pulsar's replicator does not say */
        return false;
    if (producer->source)
        return stretches_have(&sequence->positions, source_position_of(send)) &&
               !source_has_started_over(sequence, send);
    /* Only where no id was left out can hidden ones be counted. */
    return send->ids.last <= sequence->highest && !skipped_ids_meet(&sequence->skipped, send) &&
           (!send->may_hide_ids || send->ids.first >= sequence->gapless_from);
}

/* An id below the highest need not be stored: batching by key sends ids out of order. */
static bool is_not_stored(const void *context, UNUSED int32_t index,
                          const SingleMessageMetadata *member)
{
    const struct sequence *sequence = context;
    int64_t id = (int64_t)member->sequence_id;
    return !member->has_sequence_id || id < sequence->gapless_from || id > sequence->highest ||
           seqset_has(&sequence->skipped, id);
}

static bool replace_data(struct send *send, struct slice data)
{
    if (data.size > 0) {
        send->data = data;
        send->info.size = data.size;
    }
    return data.size > 0;
}

static void drop_stored_members(const struct sequence *sequence, struct send *send)
{
    SCRATCH_ARENA(arena);
    struct message message;
    int32_t count = 0;
    struct slice rest = message_parse(send->data, &arena, &message, &(struct error){0}) == OK
                            ? batch_thin_out(&message, is_not_stored, sequence, &count)
                            : (struct slice){0};
    if (replace_data(send, rest))
        send->info.messages = count;
}

/* What one producer passes over, its cluster does not mean to send. */
static void advance_position(struct sequence *sequence, const struct send *send)
{
    struct position position = source_position_of(send);
    if (source_has_started_over(sequence, send))
        vec_free(&sequence->positions.list);
    bool continues = sequence->under_way && position_is_before(sequence->previous, position);
    stretches_add(&sequence->positions,
                  (struct stretch){continues ? sequence->previous : position, position});
    sequence->under_way = true;
    sequence->previous = position;
    sequence->published_ms = max(sequence->published_ms, send->info.publish_ms);
}

static void advance_ids(struct sequence *sequence, struct send *send)
{
    const struct send whole = *send;
    if (whole.ids.first <= sequence->highest)
        drop_stored_members(sequence, send);
    skipped_ids_note(&sequence->skipped, sequence->highest, &whole);
    if (whole.ids.last <= sequence->highest)
        return;
    int64_t gapless_from = send_is_gapless(&whole) ? whole.ids.first : whole.ids.last;
    bool joins = sequence->highest >= 0 && gapless_from <= sequence->highest + 1;
    sequence->gapless_from = joins ? min(gapless_from, sequence->gapless_from) : gapless_from;
    sequence->highest = whole.ids.last;
}

static void advance(struct producer *producer, struct send *send)
{
    struct topic *topic = producer->topic;
    if (!topic->core.policies->deduplication || send->source_ledger < 0)
        return;
    struct sequence *sequence = map_get(&topic->sequences, producer->name);
    if (!sequence) {
        make_room(topic);
        sequence = sequence_new(topic, store_new_id(topic->host->store), producer->name,
                                min(send->ids.last, (int64_t)-1));
    }
    if (producer->source)
        advance_position(sequence, send);
    else
        advance_ids(sequence, send);
    list_push(&topic->host->unsaved_sequences, &sequence->unsaved);
}

/* A producer may finish its messages out of order, so an old id does not end one that is begun. */
static bool deduplicate_chunk(struct producer *producer, struct send *send,
                              const struct message *chunk)
{
    enum chunk_verdict verdict = chunked_judge(producer, chunk);
    bool repeat = send_is_repeat(producer, send);
    if (verdict == CHUNK_REPEATED || (repeat && verdict != CHUNK_CONTINUES))
        return false;
    /* The chunks of a message share its id, which is used up only by the last. */
    if (!repeat && (producer->source || send->info.flags & ENTRY_LAST_CHUNK))
        advance(producer, send);
    replace_data(send, chunked_note(producer, chunk));
    return true;
}

bool send_deduplicate(struct producer *producer, struct send *send)
{
    if (send->info.flags & ENTRY_CHUNK) {
        SCRATCH_ARENA(arena);
        struct message chunk;
        INVARIANT(message_parse(send->data, &arena, &chunk, &(struct error){0}) == OK);
        return deduplicate_chunk(producer, send, &chunk);
    }
    if (!producer->topic->core.policies->deduplication)
        return true;
    bool fresh = !send_is_repeat(producer, send);
    if (fresh)
        advance(producer, send);
    return fresh;
}

/* Keeping the sequences */

void topic_host_save(struct topic_host *host)
{
    struct sequence *sequence;
    while ((sequence = list_pop(&host->unsaved_sequences, struct sequence, unsaved))) {
        json_t *record = json_pack("{ss sI sI}", "name", sequence->name, "topic",
                                   (json_int_t)managed_ledger_id(sequence->topic->core.ml),
                                   "highest", (json_int_t)sequence->highest);
        if (sequence->gapless_from >= 0 && sequence->gapless_from < sequence->highest)
            json_put_int(record, "gapless", sequence->highest - sequence->gapless_from);
        skipped_ids_save(&sequence->skipped, record);
        if (sequence->published_ms > 0)
            json_put_int(record, "published", sequence->published_ms);
        if (sequence->positions.list.count > 0)
            json_put(record, "positions", json_of_stretches(&sequence->positions));
        if (!map_get(&sequence->topic->producers, sequence->name))
            json_put_int(record, "departed", sequence->departed_ms);
        record_save(host->store, RECORD_SEQUENCE, sequence->id, record);
    }
}

static int64_t expiry_of(const struct sequence *sequence)
{
    return sequence->departed_ms +
           MINUTES(sequence->topic->host->settings->deduplication_idle_minutes);
}

void sequence_note_departure(const struct producer *producer)
{
    struct topic *topic = producer->topic;
    struct sequence *sequence = map_get(&topic->sequences, producer->name);
    if (!sequence)
        return;
    sequence->departed_ms = store_now_ms(topic->host->store);
    sequence->under_way = false;
    move_to_end(sequence);
    list_push(&topic->host->unsaved_sequences, &sequence->unsaved);
    topic->sequences_expire_ms = min(topic->sequences_expire_ms, expiry_of(sequence));
    upkeep_soon(topic);
}

static int64_t expire_names(struct topic *topic)
{
    int64_t now_ms = store_now_ms(topic->host->store);
    if (now_ms < topic->sequences_expire_ms)
        return topic->sequences_expire_ms;
    topic->sequences_expire_ms = NEVER;
    map_each(struct sequence, sequence, &topic->sequences) {
        if (map_get(&topic->producers, sequence->name))
            continue;
        if (expiry_of(sequence) <= now_ms)
            sequence_erase(sequence);
        else
            topic->sequences_expire_ms = min(topic->sequences_expire_ms, expiry_of(sequence));
    }
    return topic->sequences_expire_ms;
}

int64_t sequences_expire(struct topic *topic)
{
    return min(expire_names(topic), chunked_expire(topic));
}
