/* Deduplication: the highest sequence id stored under each producer name. It is saved in the commit
 * of the entry that raised it, so it is exact across a crash and needs no snapshots. */
#include "broker/topic/internal.h"

#include "broker/config/records.h"

struct sequence {
    struct topic *topic;
    int64_t id; /* of its record */
    char *name;
    int64_t highest;
    int64_t source_ledger; /* for a replicator, whose `highest` is an entry of this */
    int64_t departed_ms;   /* when its producer left; if it had not, when the broker started */
    struct list unsaved;
};

static struct sequence *sequence_new(struct topic *topic, int64_t id, const char *name,
                                     int64_t highest)
{
    struct sequence *sequence = allocate(sizeof(*sequence));
    *sequence = (struct sequence){topic, id, text_copy(name), highest,
                                  .departed_ms = store_now_ms(topic->host->store)};
    map_put(&topic->sequences, name, sequence);
    return sequence;
}

bool sequence_load(void *context, int64_t id, const char *name, json_t *record)
{
    struct topic *topic = topic_by_id(context, json_int_at(record, "topic"));
    struct sequence *sequence =
        topic ? sequence_new(topic, id, name, json_int_at(record, "highest")) : NULL;
    if (sequence)
        sequence->source_ledger = json_int_at(record, "sourceLedger");
    if (sequence && json_object_get(record, "departed"))
        sequence->departed_ms = json_int_at(record, "departed");
    return sequence != NULL;
}

static void sequence_free(void *memory)
{
    struct sequence *sequence = memory;
    list_remove(&sequence->unsaved);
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

/* The map has the names in the order that their producers left. Those connected always stay. */
static void make_room(struct topic *topic)
{
    map_each(struct sequence, sequence, &topic->sequences) {
        if ((int64_t)map_count(&topic->sequences) <
            topic->host->settings->deduplication_max_producers)
            return;
        if (!map_get(&topic->producers, sequence->name))
            sequence_erase(sequence);
    }
}

bool sequence_advance(struct producer *producer, const struct send *send)
{
    struct topic *topic = producer->topic;
    struct sequence *sequence = map_get(&topic->sequences, producer->name);
    if (send->source_ledger < 0)
        return true; /* an old Pulsar's replicator, which does not say */
    /* A batch that is only partly old is stored: some messages doubled, and none lost. */
    if (sequence && (send->source_ledger != sequence->source_ledger
                         ? send->source_ledger < sequence->source_ledger
                         : send->last_sequence_id <= sequence->highest))
        return false;
    /* The chunks of a message share its id, which is used up only by the last. */
    if ((send->info.flags & (ENTRY_CHUNK | ENTRY_LAST_CHUNK)) == ENTRY_CHUNK && !producer->source)
        return true;
    if (!sequence) {
        make_room(topic);
        sequence = sequence_new(topic, store_new_id(topic->host->store), producer->name, 0);
    }
    sequence->highest = send->last_sequence_id;
    sequence->source_ledger = send->source_ledger;
    list_push(&topic->host->unsaved_sequences, &sequence->unsaved);
    return true;
}

void topic_host_save(struct topic_host *host)
{
    struct sequence *sequence;
    while ((sequence = list_pop(&host->unsaved_sequences, struct sequence, unsaved))) {
        json_t *record = json_pack("{ss sI sI}", "name", sequence->name, "topic",
                                   (json_int_t)sequence->topic->feed.ledger->id, "highest",
                                   (json_int_t)sequence->highest);
        if (sequence->source_ledger > 0)
            json_put_int(record, "sourceLedger", sequence->source_ledger);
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
    map_put(&topic->sequences, sequence->name, map_remove(&topic->sequences, sequence->name));
    list_push(&topic->host->unsaved_sequences, &sequence->unsaved);
    topic->sequences_expire_ms = min(topic->sequences_expire_ms, expiry_of(sequence));
    upkeep_soon(topic);
}

int64_t sequences_expire(struct topic *topic)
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
