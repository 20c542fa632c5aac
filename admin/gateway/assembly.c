/* Putting the chunks of a message together. */
#include "admin/gateway/internal.h"

#include "base/log.h"
#include "proto/compression.h"

/* Past either, the oldest unfinished message is dropped. Its chunks stay unacknowledged. */
#define MOST_ASSEMBLIES 100
#define MOST_ASSEMBLED_BYTES LARGEST_EXPANSION

struct assembly {
    char *uuid;
    VEC(uint8_t) payload;
    VEC(struct position) chunks;
    int32_t next_chunk;
};

static void drop(struct partition_consumer *part, struct assembly *assembly)
{
    subscriber_count(part->subscriber, &part->subscriber->assembled_bytes,
                     -(int64_t)assembly->payload.count);
    map_remove(&part->assemblies, assembly->uuid);
    vec_free(&assembly->payload);
    vec_free(&assembly->chunks);
    free(assembly->uuid);
    free(assembly);
}

void assemblies_forget(struct partition_consumer *part)
{
    map_each(struct assembly, assembly, &part->assemblies)
        drop(part, assembly);
}

static void keep_bounds(struct partition_consumer *part)
{
    const struct subscriber *subscriber = part->subscriber;
    map_each(struct assembly, oldest, &part->assemblies) {
        if (map_count(&part->assemblies) <= MOST_ASSEMBLIES &&
            subscriber->assembled_bytes <= MOST_ASSEMBLED_BYTES)
            return;
        log_warn("A chunked message of %s cannot go to a WebSocket, which holds at most %d "
                 "unfinished ones and %" PRId64 " MiB of them",
                 subscriber->topic, MOST_ASSEMBLIES, MOST_ASSEMBLED_BYTES / MIB);
        drop(part, oldest);
    }
}

static void complete(struct arrival *arrival, const struct assembly *assembly)
{
    MessageMetadata metadata = *arrival->unpacking.metadata;
    metadata.has_num_chunks_from_msg = metadata.has_chunk_id = false;
    struct slice whole =
        message_encode(&metadata, slice_of(assembly->payload.items, assembly->payload.count));
    struct subscriber *subscriber = arrival->part->subscriber;
    subscriber_count(subscriber, &subscriber->arrived_bytes,
                     (int64_t)whole.size - (int64_t)arrival->sealed.size);
    slice_release(arrival->sealed);
    arrival->sealed = whole;
    vec_append(&arrival->earlier_chunks, assembly->chunks.items, assembly->chunks.count - 1);
}

/* If all before it is acknowledged, as after a skip or an expiry, its first chunk cannot come. */
static void settle_orphan(const struct arrival *arrival)
{
    struct partition_consumer *part = arrival->part;
    const struct cursor *cursor = part->consumer->subscription->cursor;
    if (part->subscriber->options.reader || managed_ledger_is_blank(cursor->ml))
        return;
    if (managed_ledger_lookup(cursor->ml, arrival->position) <= cursor->floor)
        partition_consumer_ack(part, arrival->position, NULL);
    else
        log_warn("Chunk %" PRId64 ":%" PRId64 " of %s came to a WebSocket without those before it",
                 arrival->position.ledger_id, arrival->position.entry_id, part->subscriber->topic);
}

bool assembly_add(struct arrival *arrival)
{
    struct partition_consumer *part = arrival->part;
    const MessageMetadata *metadata = arrival->unpacking.metadata;
    struct slice piece = arrival->unpacking.rest;
    const char *uuid = metadata->uuid ? metadata->uuid : "";
    struct assembly *assembly = map_get(&part->assemblies, uuid);
    if (!assembly && metadata->chunk_id != 0) {
        settle_orphan(arrival);
        return false;
    }
    if (!assembly) {
        assembly = NEW(struct assembly);
        assembly->uuid = text_copy(uuid);
        map_put(&part->assemblies, uuid, assembly);
    }
    /* A chunk that its producer sent twice adds nothing, and is acknowledged with the others. */
    vec_push(&assembly->chunks, arrival->position);
    if (metadata->chunk_id != assembly->next_chunk)
        return false;
    vec_append(&assembly->payload, piece.data, piece.size);
    subscriber_count(part->subscriber, &part->subscriber->assembled_bytes, (int64_t)piece.size);
    if (++assembly->next_chunk < metadata->num_chunks_from_msg) {
        keep_bounds(part);
        return false;
    }
    complete(arrival, assembly);
    drop(part, assembly);
    return true;
}
