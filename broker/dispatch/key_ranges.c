#include "broker/dispatch/key_ranges.h"

#include "broker/dispatch/key_shared.h"

size_t key_ranges_place(const struct key_ranges *table, int32_t slot)
{
    return bisect(at, 0, table->ranges.count, table->ranges.items[at].last < slot);
}

/* The first range that does not end before `slot`, or NULL. */
static const struct key_range *range_from(const struct key_ranges *table, int32_t slot)
{
    size_t place = key_ranges_place(table, slot);
    return place < table->ranges.count ? &table->ranges.items[place] : NULL;
}

struct consumer *key_ranges_owner(const struct key_ranges *table, uint16_t slot)
{
    const struct key_range *range = range_from(table, slot);
    return range && range->first <= slot ? range->owner : NULL;
}

static int by_first(const void *a, const void *b)
{
    return ((const struct key_range *)a)->first - ((const struct key_range *)b)->first;
}

static struct key_ranges sorted(const struct key_range *ranges, size_t count)
{
    struct key_ranges table = {0};
    vec_append(&table.ranges, ranges, count);
    qsort(table.ranges.items, count, sizeof(*ranges), by_first);
    return table;
}

void key_ranges_give_up(struct key_ranges *table, const struct map *owners)
{
    size_t kept = 0;
    vec_each(range, &table->ranges)
        if (!map_get_id(owners, (intptr_t)range->owner))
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

void key_ranges_balance(struct key_ranges *table, const struct subscription *subscription,
                        size_t slots)
{
    size_t count = subscription->consumers.count;
    for (size_t i = 0; i < count; i++)
        subscription->consumers.items[i]->share->room =
            (int32_t)(slots / count + (i < slots % count));

    /* Each consumer keeps what it has, up to its share. */
    struct key_ranges kept = {0};
    vec_each(range, &table->ranges) {
        struct key_share *share = range->owner->share;
        int32_t size = range->last - range->first + 1;
        share->shrunk |= size > share->room;
        grant(&kept, range->owner, &share->room, &(int32_t){range->first}, size);
    }

    /* The gaps go to the consumers that are short of their share. */
    table->ranges.count = 0;
    size_t taker = 0;
    int32_t next = 0;
    for (size_t i = 0; i <= kept.ranges.count; i++) {
        const struct key_range *range = i < kept.ranges.count ? &kept.ranges.items[i] : NULL;
        for (int32_t end = range ? range->first : (int32_t)slots; next < end && taker < count;) {
            struct consumer *consumer = subscription->consumers.items[taker];
            grant(table, consumer, &consumer->share->room, &next, end - next);
            taker += consumer->share->room == 0;
        }
        if (range)
            grant(table, range->owner, &(int32_t){KEY_SLOTS}, &next,
                  range->last - range->first + 1);
    }
    vec_free(&kept.ranges);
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

    struct key_ranges wanted = sorted(ranges, count);
    enum err err = OK;
    for (size_t i = 0; i < count && !err; i++) {
        const struct key_range *range = &wanted.ranges.items[i];
        const struct key_range *other =
            i > 0 && range[-1].last >= range->first ? &range[-1] : range_from(table, range->first);
        if (other && other->first <= range->last)
            err = error_set(error, ERR_CONSUMER_ASSIGN,
                            "The hash ranges [%d, %d] and [%d, %d] overlap", other->first,
                            other->last, range->first, range->last);
    }
    vec_free(&wanted.ranges);
    return err;
}

enum err key_ranges_check_buckets(const struct key_ranges *agreed, const struct key_range *buckets,
                                  size_t count, struct error *error)
{
    bool whole = count > 0 && buckets[count - 1].last == KEY_SLOTS - 1;
    bool same = !agreed || agreed->ranges.count == count;
    for (size_t i = 0; i < count; i++) {
        whole &= buckets[i].first == (i > 0 ? (int64_t)buckets[i - 1].last + 1 : 0) &&
                 buckets[i].first <= buckets[i].last;
        same = same && (!agreed || agreed->ranges.items[i].last == buckets[i].last);
    }
    if (!whole)
        return error_set(error, ERR_CONSUMER_ASSIGN,
                         "Entry-bucket boundaries must ascend from 0 to %d without a gap",
                         KEY_SLOTS - 1);
    if (!same)
        return error_set(
            error, ERR_CONSUMER_ASSIGN,
            "Consumer declares different entry-bucket boundaries than the subscription");
    return OK;
}

/* The ranges are merged in from the back, so that each of the table's moves once at most. */
void key_ranges_claim(struct key_ranges *table, struct consumer *owner,
                      const struct key_range *ranges, size_t count)
{
    struct key_ranges claimed = sorted(ranges, count);
    vec_reserve(&table->ranges, count);
    struct key_range *items = table->ranges.items;
    size_t old = table->ranges.count;
    table->ranges.count += count;
    for (size_t left = count; left > 0; left--) {
        const struct key_range *range = &claimed.ranges.items[left - 1];
        for (; old > 0 && items[old - 1].first > range->first; old--)
            items[old - 1 + left] = items[old - 1];
        items[old + left - 1] = (struct key_range){range->first, range->last, owner};
    }
    vec_free(&claimed.ranges);
}
