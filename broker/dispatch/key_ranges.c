#include "broker/dispatch/key_ranges.h"

#include "broker/dispatch/consumer.h"

struct consumer *key_ranges_owner(const struct key_ranges *table, uint16_t slot)
{
    size_t low = 0;
    for (size_t high = table->ranges.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct key_range *range = &table->ranges.items[middle];
        if (slot < range->first)
            high = middle;
        else if (slot > range->last)
            low = middle + 1;
        else
            return range->owner;
    }
    return NULL;
}

static int by_first(const void *a, const void *b)
{
    return ((const struct key_range *)a)->first - ((const struct key_range *)b)->first;
}

static void sort(struct key_ranges *table)
{
    if (table->ranges.count > 0)
        qsort(table->ranges.items, table->ranges.count, sizeof(struct key_range), by_first);
}

void key_ranges_give_up(struct key_ranges *table, const struct consumer *owner)
{
    size_t kept = 0;
    vec_each(range, &table->ranges)
        if (range->owner != owner)
            table->ranges.items[kept++] = *range;
    table->ranges.count = kept;
}

/* Appends up to `size` slots from `*next` on, as far as the owner's `room` goes. */
static void grant(struct key_ranges *table, struct consumer *owner, int32_t *room, int32_t *next,
                  int32_t size)
{
    size = (int32_t)min(size, *room);
    if (size == 0)
        return;
    if (table->ranges.count > 0 && vec_last(&table->ranges)->owner == owner &&
        vec_last(&table->ranges)->last == *next - 1)
        vec_last(&table->ranges)->last += size;
    else
        vec_push(&table->ranges, (struct key_range){*next, *next + size - 1, owner});
    *room -= size;
    *next += size;
}

void key_ranges_balance(struct key_ranges *table, const struct subscription *subscription)
{
    size_t count = subscription->consumers.count;
    int32_t *room = allocate(count * sizeof(*room));
    for (size_t i = 0; i < count; i++)
        room[i] = (int32_t)(KEY_SLOTS / count + (i < KEY_SLOTS % count));

    /* Each consumer keeps what it has, up to its share... */
    struct key_ranges kept = {0};
    vec_each(range, &table->ranges)
        grant(&kept, range->owner, &room[range->owner->place], &(int32_t){range->first},
              range->last - range->first + 1);

    /* ...and the gaps go to those who are short. */
    table->ranges.count = 0;
    size_t taker = 0;
    int32_t next = 0;
    for (size_t i = 0; i <= kept.ranges.count; i++) {
        const struct key_range *range = i < kept.ranges.count ? &kept.ranges.items[i] : NULL;
        for (int32_t end = range ? range->first : KEY_SLOTS; next < end && taker < count;) {
            grant(table, subscription->consumers.items[taker], &room[taker], &next, end - next);
            taker += room[taker] == 0;
        }
        if (range)
            grant(table, range->owner, &(int32_t){KEY_SLOTS}, &next,
                  range->last - range->first + 1);
    }
    vec_free(&kept.ranges);
    free(room);
}

enum err key_ranges_check(const struct key_ranges *table, const struct key_range *ranges,
                          size_t count, struct error *error)
{
    if (count == 0)
        return error_set(error, ERR_CONSUMER_ASSIGN, "A sticky consumer must name its hash ranges");
    for (const struct key_range *range = ranges; range < ranges + count; range++)
        if (range->first < 0 || range->first > range->last || range->last >= KEY_SLOTS)
            return error_set(error, ERR_CONSUMER_ASSIGN,
                             "The hash range [%d, %d] does not ascend within [0, %d]", range->first,
                             range->last, KEY_SLOTS - 1);

    struct key_ranges trial = {0};
    vec_each(range, &table->ranges)
        vec_push(&trial.ranges, *range);
    key_ranges_claim(&trial, NULL, ranges, count);
    enum err err = OK;
    for (size_t i = 1; i < trial.ranges.count && !err; i++) {
        const struct key_range *pair = &trial.ranges.items[i - 1];
        if (pair[0].last >= pair[1].first)
            err = error_set(error, ERR_CONSUMER_ASSIGN,
                            "The hash ranges [%d, %d] and [%d, %d] overlap", pair[0].first,
                            pair[0].last, pair[1].first, pair[1].last);
    }
    vec_free(&trial.ranges);
    return err;
}

void key_ranges_claim(struct key_ranges *table, struct consumer *owner,
                      const struct key_range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vec_push(&table->ranges, (struct key_range){ranges[i].first, ranges[i].last, owner});
    sort(table);
}
