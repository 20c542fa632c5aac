#include "broker/compaction/compactor.h"

#include "base/bytes.h"
#include "proto/batch.h"
#include "proto/compression.h"

/* One message, alone or in a batch. */
struct item {
    const ProtobufCBinaryData *key; /* NULL for none */
    bool tombstone;
    bool gone;     /* by an earlier compaction */
    uint64_t mark; /* tells it from the other messages of its key, and is never 0 */
    struct batch_member member;
};

/* An entry, taken apart. One that has no items cannot be read, and is kept whole. */
struct contents {
    struct arena arena;
    struct message message;
    VEC(struct item) items;
};

static uint64_t mark_of(int64_t seq, int64_t member)
{
    return (uint64_t)seq * MOST_MESSAGES_IN_BATCH + member + 1;
}

/* The chunks of a message share one mark. */
static uint64_t chunk_mark_of(const MessageMetadata *metadata)
{
    const char *name = metadata->uuid ? metadata->uuid : metadata->producer_name;
    return UINT64_C(1) << 63 | (uint64_t)crc32c(0, name, strlen(name)) << 31 |
           (uint32_t)(metadata->sequence_id ^ metadata->publish_time << 7);
}

static void read_batch(const struct entry *entry, struct contents *contents)
{
    const MessageMetadata *metadata = contents->message.metadata;
    struct error error;
    struct slice payload;
    if (message_plain_payload(&contents->message, &contents->arena, &payload, &error) != OK)
        return;
    for (int64_t i = 0; i < entry->info.messages; i++) {
        struct batch_member member;
        if (batch_take(&payload, &contents->arena, &member, &error) != OK) {
            contents->items.count = 0;
            return;
        }
        vec_push(
            &contents->items,
            (struct item){
                .key = member.metadata->has_partition_key && !member.metadata->null_partition_key
                           ? &member.metadata->partition_key
                           : NULL,
                .tombstone = member.metadata->null_value || member.payload.size == 0,
                .gone = member.metadata->compacted_out || metadata->n_compacted_batch_indexes > 0,
                .mark = mark_of(entry->seq, i),
                .member = member,
            });
    }
    for (size_t i = 0; i < metadata->n_compacted_batch_indexes; i++)
        if ((size_t)metadata->compacted_batch_indexes[i] < contents->items.count)
            contents->items.items[metadata->compacted_batch_indexes[i]].gone = false;
}

static void read_contents(const struct entry *entry, struct contents *contents)
{
    struct error error;
    *contents = (struct contents){0};
    if (message_parse(entry->data, &contents->arena, &contents->message, &error) != OK)
        return;
    if (entry->info.flags & ENTRY_BATCH) {
        read_batch(entry, contents);
        return;
    }
    const MessageMetadata *metadata = contents->message.metadata;
    /* Compression and encryption turn nothing into something. */
    bool wrapped =
        metadata->compression != COMPRESSION_TYPE__NONE || metadata->n_encryption_keys > 0;
    vec_push(&contents->items,
             (struct item){
                 .key = metadata->has_partition_key && !metadata->null_partition_key
                            ? &metadata->partition_key
                            : NULL,
                 .tombstone = metadata->null_value || contents->message.payload.size == 0 ||
                              (wrapped && metadata->has_uncompressed_size &&
                               metadata->uncompressed_size == 0),
                 .mark = entry->info.flags & ENTRY_CHUNK ? chunk_mark_of(metadata)
                                                         : mark_of(entry->seq, 0),
             });
}

static void contents_free(struct contents *contents)
{
    vec_free(&contents->items);
    arena_free(&contents->arena);
}

static void *as_value(uint64_t mark)
{
    return (void *)(uintptr_t)mark; /* NOLINT(performance-no-int-to-ptr): it is only compared */
}

/* An empty key has no bytes to point at. */
static const void *bytes_of(const ProtobufCBinaryData *key)
{
    return key->len > 0 ? (const void *)key->data : "";
}

void compactor_note(struct compactor *compactor, const struct entry *entry)
{
    struct contents contents;
    read_contents(entry, &contents);
    bool unfinished = (entry->info.flags & (ENTRY_CHUNK | ENTRY_LAST_CHUNK)) == ENTRY_CHUNK;
    vec_each(item, &contents.items) {
        if (!item->key || item->gone)
            continue;
        if (entry->info.flags & ENTRY_CHUNK)
            map_set_bytes(&compactor->unfinished, &item->mark, sizeof(item->mark),
                          unfinished ? compactor : NULL);
        if (!unfinished)
            map_set_bytes(&compactor->latest, bytes_of(item->key), item->key->len,
                          item->tombstone ? NULL : as_value(item->mark));
    }
    contents_free(&contents);
}

static bool survives(const struct compactor *compactor, const struct item *item)
{
    if (item->gone || !item->key)
        return !item->gone && compactor->keeps_keyless;
    return map_get_bytes(&compactor->latest, bytes_of(item->key), item->key->len) ==
               as_value(item->mark) ||
           map_get_bytes(&compactor->unfinished, &item->mark, sizeof(item->mark));
}

/* Members keep their places, since those are part of their ids. */
static struct slice rewrite(struct contents *contents)
{
    MessageMetadata metadata = *contents->message.metadata;
    metadata.compacted_batch_indexes =
        arena_allocate(&contents->arena, contents->items.count * sizeof(int32_t));
    metadata.n_compacted_batch_indexes = 0;
    SingleMessageMetadata hole = SINGLE_MESSAGE_METADATA__INIT;
    SET(hole, compacted_out, true);

    struct batch batch = {0};
    vec_each(item, &contents->items) {
        uint8_t *payload = batch_add(&batch, item->gone ? &hole : item->member.metadata);
        if (item->gone)
            continue;
        memcpy(payload, item->member.payload.data, item->member.payload.size);
        metadata.compacted_batch_indexes[metadata.n_compacted_batch_indexes++] = batch.count - 1;
    }
    struct slice plain = batch_finish(&batch);
    struct slice payload = compression_encode(metadata.compression, plain, &contents->arena);
    /* The client may have compressed better, and the entry must still fit into a frame. */
    if (payload.size <= contents->message.payload.size)
        SET(metadata, uncompressed_size, plain.size);
    else
        payload = contents->message.payload;

    struct slice message = message_encode(&metadata, payload);
    slice_release(plain);
    return message;
}

struct compactor_choice compactor_select(struct compactor *compactor, const struct entry *entry)
{
    struct contents contents;
    read_contents(entry, &contents);
    int32_t last = contents.items.count == 0 ? (int32_t)entry->info.messages - 1 : -1;
    bool changed = false;
    vec_each(item, &contents.items) {
        if (survives(compactor, item)) {
            last = (int32_t)(item - contents.items.items);
        } else if (!item->gone) {
            item->gone = changed = true;
            compactor->removed++;
            if (item->key && item->tombstone)
                compactor->removals_end = entry->seq + 1;
        }
    }
    struct compactor_choice choice = {.kept = last >= 0,
                                      .last_member = entry->info.flags & ENTRY_BATCH ? last : -1};
    if (choice.kept && changed)
        choice.rewritten = rewrite(&contents);
    contents_free(&contents);
    return choice;
}

void compactor_clear(struct compactor *compactor)
{
    map_clear(&compactor->latest, NULL);
    map_clear(&compactor->unfinished, NULL);
}
