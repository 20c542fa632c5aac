#include "broker/topic/chunked.h"

#include "base/bytes.h"
#include "broker/metadata/records.h"
#include "broker/topic/internal.h"

#define MOST_REMEMBERED 10000
#define REMEMBERED_MS HOURS(6)

/* No client makes a longer uuid, and it would make a long record. */
#define LONGEST_UUID KIB

/* A uuid is the producer's name and the sequence id, so a producer that restarts may give it to
 * another message. If the first was left unfinished, consumers would take them for one. */
struct chunked {
    int64_t id; /* of its record */
    char *key;
    int64_t publish_ms, checksum; /* of its first chunk, which tell such messages apart */
    int64_t stored, chunks;
    int64_t alias; /* if not 0, this is added to the uuid */
    int64_t touched_ms;
};

/* The key lacks a replicator's generation. It is NULL if the message cannot be followed. */
static char *key_of(const struct producer *producer, const MessageMetadata *chunk)
{
    if (!topic_is_persistent(producer->topic) || !chunk->uuid || strlen(chunk->uuid) > LONGEST_UUID)
        return NULL;
    char *key =
        text_format("%s %s", producer->source ? producer->source : producer->name, chunk->uuid);
    if (text_is_utf8(key))
        return key;
    free(key);
    return NULL;
}

static struct chunked *find(const struct producer *producer, const MessageMetadata *chunk)
{
    SCRATCH_TEXT(key) = key_of(producer, chunk);
    return key ? map_get(&producer->topic->chunked, key) : NULL;
}

static int64_t checksum_of(const struct message *chunk)
{
    return crc32c(0, chunk->payload.data, chunk->payload.size);
}

enum chunk_verdict chunked_judge(const struct producer *producer, const struct message *chunk)
{
    const struct chunked *chunked = find(producer, chunk->metadata);
    if (!chunked)
        return CHUNK_OTHER;
    int64_t number = chunk->metadata->chunk_id;
    int64_t publish_ms = (int64_t)chunk->metadata->publish_time;
    bool finished = chunked->stored >= chunked->chunks;
    if (number == 0)
        return !finished && publish_ms == chunked->publish_ms &&
                       checksum_of(chunk) == chunked->checksum
                   ? CHUNK_REPEATED
                   : CHUNK_OTHER;
    if (number < chunked->stored || publish_ms < chunked->publish_ms)
        return CHUNK_REPEATED;
    return number == chunked->stored && !finished ? CHUNK_CONTINUES : CHUNK_OTHER;
}

bool chunked_leaves_gap(const struct producer *producer, struct slice chunk)
{
    SCRATCH_ARENA(arena);
    struct message message;
    INVARIANT(message_parse(chunk, &arena, &message, &(struct error){0}) == OK);
    SCRATCH_TEXT(key) = key_of(producer, message.metadata);
    const struct chunked *chunked = key ? map_get(&producer->topic->chunked, key) : NULL;
    /* The record may be that of an earlier message with the same uuid. */
    bool begun = chunked && (chunked->stored < chunked->chunks ||
                             (int64_t)message.metadata->publish_time <= chunked->publish_ms);
    return key && message.metadata->chunk_id > (begun ? chunked->stored : 0);
}

static void chunked_release(void *memory)
{
    struct chunked *chunked = memory;
    free(chunked->key);
    free(chunked);
}

static void forget(struct topic *topic, struct chunked *chunked)
{
    store_delete_record(topic->host->store, RECORD_CHUNKED, chunked->id);
    chunked_release(map_remove(&topic->chunked, chunked->key));
}

static struct chunked *remember(struct topic *topic, struct chunked value)
{
    struct chunked *chunked = allocate(sizeof(*chunked));
    *chunked = value;
    map_put(&topic->chunked, chunked->key, chunked);
    return chunked;
}

static void save(const struct topic *topic, const struct chunked *chunked)
{
    json_t *record = json_pack("{ss}", "name", chunked->key);
    json_put_int(record, "topic", managed_ledger_id(topic->core.ml));
    json_put_int(record, "published", chunked->publish_ms);
    json_put_int(record, "checksum", chunked->checksum);
    json_put_int(record, "stored", chunked->stored);
    json_put_int(record, "chunks", chunked->chunks);
    json_put_int(record, "alias", chunked->alias);
    json_put_int(record, "touched", chunked->touched_ms);
    record_save(topic->host->store, RECORD_CHUNKED, chunked->id, record);
}

bool chunked_load(void *context, int64_t id, const char *name, json_t *record)
{
    struct topic *topic = topic_by_id(context, json_int_at(record, "topic"));
    if (topic)
        remember(topic,
                 (struct chunked){id, text_copy(name), json_int_at(record, "published"),
                                  json_int_at(record, "checksum"), json_int_at(record, "stored"),
                                  json_int_at(record, "chunks"), json_int_at(record, "alias"),
                                  json_int_at(record, "touched")});
    return topic != NULL;
}

static struct chunked *begin(const struct producer *producer, const struct message *chunk)
{
    struct topic *topic = producer->topic;
    char *key = key_of(producer, chunk->metadata);
    if (!key)
        return NULL;
    struct chunked *earlier = map_get(&topic->chunked, key);
    bool clashes = earlier && (earlier->stored < earlier->chunks || earlier->alias != 0);
    if (earlier || map_count(&topic->chunked) >= MOST_REMEMBERED)
        forget(topic, earlier ? earlier : map_first(&topic->chunked));
    int64_t id = store_new_id(topic->host->store);
    upkeep_soon(topic);
    return remember(topic, (struct chunked){.id = id,
                                            .key = key,
                                            .publish_ms = (int64_t)chunk->metadata->publish_time,
                                            .checksum = checksum_of(chunk),
                                            .chunks = chunk->metadata->num_chunks_from_msg,
                                            .alias = clashes ? id : 0});
}

struct slice chunked_note(const struct producer *producer, const struct message *chunk)
{
    struct topic *topic = producer->topic;
    MessageMetadata metadata = *chunk->metadata;
    struct chunked *chunked =
        metadata.chunk_id == 0 ? begin(producer, chunk) : find(producer, &metadata);
    if (!chunked)
        return (struct slice){0};
    chunked->stored += metadata.chunk_id == chunked->stored;
    chunked->touched_ms = store_now_ms(topic->host->store);
    save(topic, chunked);
    if (chunked->alias == 0)
        return (struct slice){0};
    metadata.uuid = text_format("%s~%" PRId64, metadata.uuid, chunked->alias);
    struct slice renamed = message_encode(&metadata, chunk->payload);
    free(metadata.uuid);
    return renamed;
}

/* The chunked messages are in the order that they began. */
int64_t chunked_expire(struct topic *topic)
{
    for (struct chunked *oldest; (oldest = map_first(&topic->chunked)); forget(topic, oldest))
        if (oldest->touched_ms + REMEMBERED_MS > store_now_ms(topic->host->store))
            return oldest->touched_ms + REMEMBERED_MS;
    return NEVER;
}

void chunked_erase(struct topic *topic)
{
    map_each(struct chunked, chunked, &topic->chunked)
        forget(topic, chunked);
}

void chunked_free(struct topic *topic)
{
    map_clear(&topic->chunked, chunked_release);
}
