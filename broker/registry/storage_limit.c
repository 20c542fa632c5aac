/* Past a namespace's storage limit, the oldest messages of all its topics go, consumed or not. */
#include "broker/registry/internal.h"

/* Topics tell of growth within half a second, and then one look serves all that have grown. */
#define GATHER_MS 250

static int64_t limit_of(const struct namespace *namespace)
{
    return json_int_at(namespace_policy(namespace, "storageLimit"), "sizeInMB") * MIB;
}

/* The bytes that were stored before a time. */
static int64_t bytes_before(const struct topics *topics, int64_t stored_ms)
{
    int64_t bytes = 0;
    vec_each(topic, &topics->list) {
        struct managed_ledger *ml = topic_ml(*topic);
        bytes += managed_ledger_offset(ml, managed_ledger_search(ml, managed_ledger_first(ml),
                                                                 BY_STORED_TIME, stored_ms)) -
                 managed_ledger_offset(ml, managed_ledger_first(ml));
    }
    return bytes;
}

static void evict(const struct topics *topics, int64_t excess, int64_t oldest_ms, int64_t newest_ms)
{
    /* The search finds the latest time before which there are not yet enough bytes. */
    int64_t low = bisect(ms, oldest_ms + 1, newest_ms + 1, bytes_before(topics, ms) < excess) - 1;
    /* The rest comes from that very millisecond. */
    excess -= bytes_before(topics, low);
    vec_each(topic, &topics->list) {
        struct managed_ledger *ml = topic_ml(*topic);
        int64_t older = managed_ledger_search(ml, managed_ledger_first(ml), BY_STORED_TIME, low);
        int64_t from = managed_ledger_offset(ml, older);
        int64_t end = min(managed_ledger_search(ml, older, BY_STORED_TIME, low + 1),
                          managed_ledger_search(ml, older, BY_OFFSET, from + excess));
        excess -= managed_ledger_offset(ml, end) - from;
        topic_evict(*topic, end);
    }
}

static void enforce(struct timer *timer)
{
    struct namespace *namespace = container_of(timer, struct namespace, storage_check);
    struct topics topics = {0};
    int64_t excess = -limit_of(namespace);
    int64_t oldest_ms = NEVER;
    int64_t newest_ms = 0;
    if (excess == 0)
        return;
    map_each(struct family, family, &namespace->families)
        family_each(topic, family) {
            struct managed_ledger *ml = topic_ml(topic);
            if (family->is_shadow || managed_ledger_first(ml) == managed_ledger_committed(ml))
                continue;
            vec_push(&topics.list, topic);
            excess += managed_ledger_offset(ml, managed_ledger_committed(ml)) -
                      managed_ledger_offset(ml, managed_ledger_first(ml));
            oldest_ms = min(oldest_ms, managed_ledger_info(ml, managed_ledger_first(ml)).stored_ms);
            newest_ms = max(newest_ms, managed_ledger_last_stored_ms(ml));
        }
    if (excess > 0)
        evict(&topics, excess, oldest_ms, newest_ms);
    vec_free(&topics.list);
}

void storage_limit_check_soon(struct namespace *namespace)
{
    if (limit_of(namespace) == 0)
        return;
    namespace->storage_check.fire = enforce;
    timer_start_within(namespace->registry->host->env, &namespace->storage_check, GATHER_MS);
}
