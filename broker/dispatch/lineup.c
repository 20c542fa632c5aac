#include "broker/dispatch/lineup.h"

#include "broker/dispatch/selector.h"

static bool precedes(const struct consumer *a, const struct consumer *b)
{
    return a->rank != b->rank ? a->rank < b->rank : a->ticket < b->ticket;
}

static void put(struct consumer **heap, size_t place, struct consumer *consumer)
{
    heap[place] = consumer;
    consumer->lineup_place = place;
}

void lineup_reorder(struct consumer *consumer)
{
    struct consumer **heap = consumer->subscription->lineup.items;
    size_t count = consumer->subscription->lineup.count;
    size_t place = consumer->lineup_place;
    if (consumer->parked)
        return;
    for (; place > 0 && precedes(consumer, heap[(place - 1) / 2]); place = (place - 1) / 2)
        put(heap, place, heap[(place - 1) / 2]);
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], consumer))
            break;
        put(heap, place, heap[child]);
    }
    put(heap, place, consumer);
}

void lineup_enter(struct consumer *consumer)
{
    INVARIANT(consumer->parked);
    consumer->parked = false;
    consumer->lineup_place = consumer->subscription->lineup.count;
    vec_push(&consumer->subscription->lineup, consumer);
    lineup_reorder(consumer);
}

void lineup_park(struct consumer *consumer)
{
    struct subscription *subscription = consumer->subscription;
    if (consumer->parked)
        return;
    consumer->parked = true;
    struct consumer *last = subscription->lineup.items[--subscription->lineup.count];
    last->lineup_place = consumer->lineup_place;
    lineup_reorder(last);
}

struct consumer *lineup_first_ready(struct subscription *subscription)
{
    struct consumer *first;
    while ((first = lineup_first(subscription)) && !consumer_is_ready(first))
        lineup_park(first);
    return first;
}
