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

static void drop(struct inlet *inlet, struct assembly *assembly)
{
    subscriber_count(inlet->subscriber, &inlet->subscriber->assembled_bytes,
                     -(int64_t)assembly->payload.count);
    map_remove(&inlet->assemblies, assembly->uuid);
    vec_free(&assembly->payload);
    vec_free(&assembly->chunks);
    free(assembly->uuid);
    free(assembly);
}

void assemblies_forget(struct inlet *inlet)
{
    map_each(struct assembly, assembly, &inlet->assemblies)
        drop(inlet, assembly);
}

static void keep_bounds(struct inlet *inlet)
{
    const struct subscriber *subscriber = inlet->subscriber;
    map_each(struct assembly, oldest, &inlet->assemblies) {
        if (map_count(&inlet->assemblies) <= MOST_ASSEMBLIES &&
            subscriber->assembled_bytes <= MOST_ASSEMBLED_BYTES)
            return;
        log_warn("A chunked message of %s cannot go to a WebSocket, which holds at most %d "
                 "unfinished ones and %" PRId64 " MiB of them",
                 subscriber->topic, MOST_ASSEMBLIES, MOST_ASSEMBLED_BYTES / MIB);
        drop(inlet, oldest);
    }
}

static void complete(struct arrival *arrival, const struct assembly *assembly)
{
    MessageMetadata metadata = *arrival->unpacking.metadata;
    metadata.has_num_chunks_from_msg = metadata.has_chunk_id = false;
    struct slice whole =
        message_encode(&metadata, slice_of(assembly->payload.items, assembly->payload.count));
    struct subscriber *subscriber = arrival->inlet->subscriber;
    subscriber_count(subscriber, &subscriber->arrived_bytes,
                     (int64_t)whole.size - (int64_t)arrival->sealed.size);
    slice_release(arrival->sealed);
    arrival->sealed = whole;
    vec_append(&arrival->earlier_chunks, assembly->chunks.items, assembly->chunks.count - 1);
}

/* If all before it is acknowledged, as after a skip or an expiry, its first chunk cannot come. */
static void settle_orphan(const struct arrival *arrival)
{
    struct inlet *inlet = arrival->inlet;
    const struct cursor *cursor = inlet->consumer->subscription->cursor;
    if (inlet->subscriber->options.reader || ledger_is_blank(cursor->ledger))
        return;
    if (ledger_lookup(cursor->ledger, arrival->position) <= cursor->floor)
        inlet_ack(inlet, arrival->position, NULL);
    else
        log_warn("Chunk %" PRId64 ":%" PRId64 " of %s came to a WebSocket without those before it",
                 arrival->position.ledger_id, arrival->position.entry_id, inlet->subscriber->topic);
}

bool assembly_add(struct arrival *arrival)
{
    struct inlet *inlet = arrival->inlet;
    const MessageMetadata *metadata = arrival->unpacking.metadata;
    struct slice piece = arrival->unpacking.rest;
    const char *uuid = metadata->uuid ? metadata->uuid : "";
    struct assembly *assembly = map_get(&inlet->assemblies, uuid);
    if (!assembly && metadata->chunk_id != 0) {
        settle_orphan(arrival);
        return false;
    }
    if (!assembly) {
        assembly = NEW(struct assembly);
        assembly->uuid = text_copy(uuid);
        map_put(&inlet->assemblies, uuid, assembly);
    }
    /* A chunk that its producer sent twice adds nothing, and is acknowledged with the others. */
    vec_push(&assembly->chunks, arrival->position);
    if (metadata->chunk_id != assembly->next_chunk)
        return false;
    vec_append(&assembly->payload, piece.data, piece.size);
    subscriber_count(inlet->subscriber, &inlet->subscriber->assembled_bytes, (int64_t)piece.size);
    if (++assembly->next_chunk < metadata->num_chunks_from_msg) {
        keep_bounds(inlet);
        return false;
    }
    complete(arrival, assembly);
    drop(inlet, assembly);
    return true;
}
