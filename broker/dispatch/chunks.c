#include "broker/dispatch/chunks.h"

/* An assembly ends with the last chunk of every message begun or, since a producer may repeat or
 * abandon a message, once the consumer has let go of all their first chunks. */
struct assembly {
    struct consumer *consumer;
    uint16_t slot;
    int64_t unfinished;
    struct seqset first_chunks;
};

static struct assembly *assembly_of(const struct subscription *subscription,
                                    const struct entry_info *info)
{
    return info->flags & ENTRY_CHUNK ? map_get_id(&subscription->assemblies, info->key_slot) : NULL;
}

static void end(struct assembly *assembly)
{
    map_remove_id(&assembly->consumer->subscription->assemblies, assembly->slot);
    seqset_clear(&assembly->first_chunks);
    free(assembly);
}

static void end_if_over(struct assembly *assembly)
{
    if (assembly->unfinished <= 0 || assembly->first_chunks.count == 0)
        end(assembly);
}

struct consumer *chunks_assembler(const struct subscription *subscription,
                                  const struct entry_info *info)
{
    const struct assembly *assembly = assembly_of(subscription, info);
    return assembly ? assembly->consumer : NULL;
}

void chunks_delivered(struct consumer *consumer, const struct entry *entry)
{
    const struct entry_info *info = &entry->info;
    struct assembly *assembly = assembly_of(consumer->subscription, info);
    if (!assembly && info->flags & ENTRY_FIRST_CHUNK) {
        assembly = NEW(struct assembly);
        assembly->consumer = consumer;
        assembly->slot = info->key_slot;
        map_put_id(&consumer->subscription->assemblies, info->key_slot, assembly);
    }
    if (!assembly)
        return;
    if (info->flags & ENTRY_FIRST_CHUNK)
        assembly->unfinished += seqset_add(&assembly->first_chunks, entry->seq);
    if (info->flags & ENTRY_LAST_CHUNK)
        assembly->unfinished--;
    end_if_over(assembly);
}

void chunks_released(struct consumer *consumer, int64_t seq, const struct entry_info *info)
{
    struct assembly *assembly = assembly_of(consumer->subscription, info);
    if (assembly && seqset_remove(&assembly->first_chunks, seq))
        end_if_over(assembly);
}

void chunks_released_all(struct consumer *consumer)
{
    map_each(struct assembly, assembly, &consumer->subscription->assemblies)
        if (assembly->consumer == consumer)
            end(assembly);
}
