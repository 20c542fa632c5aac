/* Shared: round robin, except that the chunks of one message go to one consumer. They have the same
 * key slot, so a slot belongs to a consumer from a first chunk until the last. */
#include "broker/dispatch/selector.h"

struct assembly {
    uint16_t slot;
    struct consumer *consumer;
    int64_t open; /* messages of this slot that it has begun */
};

static struct assembly *assembly_of(const struct subscription *subscription,
                                    const struct entry_info *info)
{
    return info->flags & ENTRY_CHUNK ? map_get_id(&subscription->assemblies, info->key_slot) : NULL;
}

static struct consumer *pick(struct subscription *subscription, const struct entry_info *info)
{
    const struct assembly *assembly = assembly_of(subscription, info);
    /* It can acknowledge nothing of this message yet, so its limit of unacknowledged ones must
     * give. */
    if (assembly)
        return consumer_can_receive(assembly->consumer) ? assembly->consumer : NULL;

    struct consumer *best = NULL;
    size_t count = subscription->consumers.count;
    for (size_t i = 0; i < count && !(best && best->priority == 0); i++) {
        struct consumer *consumer = subscription->consumers.items[(subscription->turn + i) % count];
        if ((!best || consumer->priority < best->priority) && consumer_is_ready(consumer))
            best = consumer;
    }
    return best;
}

static void delivered(struct consumer *consumer, const struct entry_info *info)
{
    struct subscription *subscription = consumer->subscription;
    subscription->turn = consumer->place + 1;
    struct assembly *assembly = assembly_of(subscription, info);
    if (!assembly && info->flags & ENTRY_FIRST_CHUNK) {
        assembly = allocate(sizeof(*assembly));
        *assembly = (struct assembly){.slot = info->key_slot, .consumer = consumer};
        map_put_id(&subscription->assemblies, info->key_slot, assembly);
    }
    if (!assembly)
        return;
    assembly->open += !!(info->flags & ENTRY_FIRST_CHUNK) - !!(info->flags & ENTRY_LAST_CHUNK);
    if (assembly->open == 0)
        free(map_remove_id(&subscription->assemblies, info->key_slot));
}

static void left(struct consumer *consumer)
{
    struct map *assemblies = &consumer->subscription->assemblies;
    map_each(struct assembly, assembly, assemblies)
        if (assembly->consumer == consumer)
            free(map_remove_id(assemblies, assembly->slot));
}

const struct selector shared_selector = {
    .name = "Shared",
    .shared = true,
    .pick = pick,
    .left = left,
    .delivered = delivered,
};
