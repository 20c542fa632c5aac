/* Shared: round robin among the ready consumers of the best priority. */
#include "broker/dispatch/selector.h"

static struct verdict pick(struct subscription *subscription, UNUSED const struct entry_info *info)
{
    struct consumer *best = NULL;
    size_t count = subscription->consumers.count;
    for (size_t i = 0; i < count && !(best && best->priority == 0); i++) {
        struct consumer *consumer = subscription->consumers.items[(subscription->turn + i) % count];
        if ((!best || consumer->priority < best->priority) && consumer_is_ready(consumer))
            best = consumer;
    }
    return (struct verdict){best ? NO_OBSTACLE : OBSTACLE_NOBODY_READY, best};
}

static void delivered(struct consumer *consumer, UNUSED const struct entry_info *info)
{
    consumer->subscription->turn = consumer->place + 1;
}

const struct selector shared_selector = {
    .name = "Shared",
    .shared = true,
    .pick = pick,
    .delivered = delivered,
};
