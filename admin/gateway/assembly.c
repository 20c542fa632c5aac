/* What a subscriber does with chunks: how many it keeps, and which it gives up on. */
#include "admin/gateway/internal.h"

#include "base/log.h"

/* Past either limit, the oldest unfinished message is dropped, and stays unacknowledged. */
#define MOST_ASSEMBLIES 100
#define MOST_ASSEMBLED_BYTES LARGEST_EXPANSION

static void count(struct partition_consumer *part, int64_t change)
{
    subscriber_count(part->subscriber, &part->subscriber->assembled_bytes, change);
}

static void drop(struct partition_consumer *part, struct assembly *assembly)
{
    count(part, -(int64_t)assembly->payload.count);
    assemblies_drop(&part->assemblies, assembly);
}

void assemblies_forget(struct partition_consumer *part)
{
    count(part, -part->assemblies.bytes);
    assemblies_clear(&part->assemblies);
}

static void keep_bounds(struct partition_consumer *part)
{
    const struct subscriber *subscriber = part->subscriber;
    map_each(struct assembly, oldest, &part->assemblies.by_uuid) {
        if (map_count(&part->assemblies.by_uuid) <= MOST_ASSEMBLIES &&
            subscriber->assembled_bytes <= MOST_ASSEMBLED_BYTES)
            return;
        log_warn("A chunked message of %s cannot go to a WebSocket, which holds at most %d "
                 "unfinished ones and %" PRId64 " MiB of them",
                 part->topic, MOST_ASSEMBLIES, MOST_ASSEMBLED_BYTES / MIB);
        drop(part, oldest);
    }
}

static void complete(struct arrival *arrival, const struct assembly *assembly)
{
    struct slice whole = assembly_seal(assembly, *arrival->unpacking.metadata);
    struct subscriber *subscriber = arrival->part->subscriber;
    subscriber_count(subscriber, &subscriber->arrived_bytes,
                     (int64_t)whole.size - (int64_t)arrival->sealed.size);
    slice_release(arrival->sealed);
    arrival->sealed = whole;
    vec_append(&arrival->earlier_chunks, assembly->chunks.items, assembly->chunks.count - 1);
}

/* Deals with a chunk that came without its predecessors. They cannot come if all before the chunk
 * is acknowledged, as after a skip or an expiry, so it is then acknowledged too. */
static void settle_orphan(const struct arrival *arrival)
{
    struct partition_consumer *part = arrival->part;
    const struct cursor *cursor = subscription_cursor(part->consumer->subscription);
    if (part->subscriber->options.reader || managed_ledger_is_blank(cursor->ml))
        return;
    if (managed_ledger_lookup(cursor->ml, arrival->position) <= cursor->floor)
        partition_consumer_ack(part, arrival->position, NULL);
    else
        log_warn("Chunk %s of %s came to a WebSocket without those before it",
                 text_of_position(arrival->position).text, part->topic);
}

bool assembly_add(struct arrival *arrival)
{
    struct partition_consumer *part = arrival->part;
    int64_t bytes_before = part->assemblies.bytes;
    struct assembly *assembly = assemblies_add(&part->assemblies, arrival->unpacking.metadata,
                                               arrival->unpacking.rest, arrival->position);
    count(part, part->assemblies.bytes - bytes_before);
    if (!assembly) {
        settle_orphan(arrival);
        return false;
    }
    if (!assembly->is_whole) {
        keep_bounds(part);
        return false;
    }
    complete(arrival, assembly);
    drop(part, assembly);
    return true;
}
