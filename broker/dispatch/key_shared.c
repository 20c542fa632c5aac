#include "broker/dispatch/key_shared.h"

#include "base/turn.h"
#include "broker/dispatch/lineup.h"
#include "broker/dispatch/selector.h"

#define MOST_NOTED 1024

/* Who has which keys */

/* Where consumers share buckets, a bucket's number stands for each key in it. */
static uint16_t slot_of(const struct subscription *subscription, const struct entry_info *info)
{
    const struct key_ranges *buckets = &subscription->keys->buckets;
    return buckets->ranges.count > 0 ? key_ranges_place(buckets, info->key_slot) : info->key_slot;
}

static struct draining_key *draining_key_of(const struct subscription *subscription,
                                            const struct entry_info *info)
{
    return map_get_id(&subscription->keys->draining, slot_of(subscription, info));
}

static const char *mode_name(bool sticky, bool by_bucket)
{
    return by_bucket ? "sharing entry buckets" : sticky ? "STICKY" : "AUTO_SPLIT";
}

static void forget_departed(struct subscription *subscription)
{
    struct key_router *keys = subscription->keys;
    if (!keys || map_count(&keys->departed) == 0)
        return;
    key_ranges_give_up(&subscription->key_ranges, &keys->departed);
    map_clear(&keys->departed, NULL);
}

static enum err admit(struct subscription *subscription, const struct consumer_options *options,
                      struct error *error)
{
    const struct key_router *keys = subscription->keys;
    bool by_bucket = keys && keys->buckets.ranges.count > 0;
    if (keys && (keys->sticky != options->sticky || by_bucket != options->by_bucket ||
                 keys->out_of_order != options->out_of_order))
        return error_set(error, ERR_CONSUMER_BUSY,
                         "Subscription is of different key_shared mode: its consumers are %s, and "
                         "%s delivery out of order",
                         mode_name(keys->sticky, by_bucket),
                         keys->out_of_order ? "allow" : "do not allow");
    /* The newcomer may have the address of a consumer that has left. */
    forget_departed(subscription);
    if (options->by_bucket)
        return key_ranges_check_buckets(keys ? &keys->buckets : NULL, options->ranges,
                                        options->range_count, error);
    if (!options->sticky)
        return OK;
    return key_ranges_check(&subscription->key_ranges, options->ranges, options->range_count,
                            error);
}

static void find_draining_keys(struct key_router *keys, struct consumer *holder)
{
    seqset_each(seq, &holder->pending) {
        struct entry_info info = managed_ledger_info(holder->subscription->topic->ml, seq);
        uint16_t slot = slot_of(holder->subscription, &info);
        if (key_ranges_owner(&holder->subscription->key_ranges, slot) == holder)
            continue;
        struct draining_key *key = map_get_id(&keys->draining, slot);
        if (!key) {
            key = allocate(sizeof(*key));
            *key = (struct draining_key){.slot = slot, .holder = holder};
            list_push(&holder->share->draining, &key->link);
            map_put_id(&keys->draining, slot, key);
        }
        key->entries += !key->counted;
    }
    list_each(struct draining_key, key, &holder->share->draining, link)
        key->counted = true;
}

static void stop_draining(struct key_router *keys, struct draining_key *key)
{
    list_remove(&key->link);
    free(map_remove_id(&keys->draining, key->slot));
}

static void forget_notes(struct key_share *share)
{
    vec_free(&share->noted);
    share->first_noted = 0;
    seqset_clear(&share->returned);
    share->behind = SEQ_NONE;
}

/* Given `pace`, it stops when the turn's time is over, and a later call goes on from there. */
static void move_keys(struct subscription *subscription, struct env *pace)
{
    struct key_router *keys = subscription->keys;
    forget_departed(subscription);
    if (!keys->sticky)
        key_ranges_balance(&subscription->key_ranges, subscription,
                           keys->buckets.ranges.count ?: KEY_SLOTS);
    vec_each(each, &subscription->consumers) {
        struct consumer *consumer = *each;
        bool may_drain = consumer->share->shrunk && !keys->out_of_order;
        consumer->share->shrunk = false;
        if (may_drain)
            find_draining_keys(keys, consumer);
        if (may_drain && pace && !turn_has_time(pace))
            return;
        forget_notes(consumer->share);
        consumer->rank = SEQ_NONE;
        lineup_reorder(consumer);
    }
    map_each(struct draining_key, key, &keys->draining) {
        key->first_passed = SEQ_NONE;
        if (key_ranges_owner(&subscription->key_ranges, key->slot) == key->holder)
            stop_draining(keys, key);
    }
    keys->front = 0;
    keys->unsettled = keys->slots_listed = false;
}

/* The keys move when they are next needed, once for all the consumers that have come or gone. */
static void settle(struct subscription *subscription)
{
    if (subscription->keys->unsettled)
        move_keys(subscription, NULL);
}

static struct key_range in_key_slots(const struct key_router *keys, struct key_range range)
{
    const struct key_range *buckets = keys->buckets.ranges.items;
    return buckets ? (struct key_range){buckets[range.first].first, buckets[range.last].last,
                                        range.owner}
                   : range;
}

const struct key_ranges *key_shared_slots_of(const struct consumer *consumer)
{
    struct subscription *subscription = consumer->subscription;
    settle(subscription);
    if (!subscription->keys->slots_listed) {
        vec_each(each, &subscription->consumers)
            (*each)->share->slots.ranges.count = 0;
        vec_each(range, &subscription->key_ranges.ranges)
            vec_push(&range->owner->share->slots.ranges, in_key_slots(subscription->keys, *range));
        subscription->keys->slots_listed = true;
    }
    return &consumer->share->slots;
}

static void joined(struct consumer *consumer, const struct consumer_options *options)
{
    struct subscription *subscription = consumer->subscription;
    if (!subscription->keys) {
        subscription->keys = NEW(struct key_router);
        subscription->keys->sticky = options->sticky;
        subscription->keys->out_of_order = options->out_of_order;
        if (options->by_bucket)
            vec_append(&subscription->keys->buckets.ranges, options->ranges, options->range_count);
    }
    consumer->share = NEW(struct key_share);
    list_init(&consumer->share->draining);
    if (options->sticky)
        key_ranges_claim(&subscription->key_ranges, consumer, options->ranges,
                         options->range_count);
    subscription->keys->unsettled = true;
}

/* The consumer has given back all that it held, so none of its keys is draining. */
static void left(struct consumer *consumer)
{
    struct subscription *subscription = consumer->subscription;
    struct key_router *keys = subscription->keys;
    INVARIANT(list_is_empty(&consumer->share->draining));
    forget_notes(consumer->share);
    vec_free(&consumer->share->slots.ranges);
    free(consumer->share);
    map_put_id(&keys->departed, (intptr_t)consumer, keys);
    keys->unsettled = true;
    if (subscription->consumers.count > 0)
        return;
    map_clear(&keys->departed, NULL);
    vec_free(&subscription->key_ranges.ranges);
    vec_free(&keys->buckets.ranges);
    free(keys);
    subscription->keys = NULL;
}

static struct verdict pick(struct subscription *subscription, const struct entry_info *info)
{
    settle(subscription);
    uint16_t slot = slot_of(subscription, info);
    struct consumer *owner = key_ranges_owner(&subscription->key_ranges, slot);
    if (!owner)
        return (struct verdict){DISPATCH_BLOCKER_KEY_UNASSIGNED, NULL};
    const struct draining_key *key = map_get_id(&subscription->keys->draining, slot);
    return key ? (struct verdict){DISPATCH_BLOCKER_KEY_HELD, key->holder} : verdict_on(owner);
}

/* Which entries wait for whom */

static int64_t first_noted(const struct key_share *share)
{
    return share->first_noted < share->noted.count ? share->noted.items[share->first_noted]
                                                   : SEQ_NONE;
}

static void drop_first_noted(struct key_share *share)
{
    if (++share->first_noted * 2 < share->noted.count)
        return;
    vec_remove(&share->noted, 0, share->first_noted);
    share->first_noted = 0;
}

/* Drops the notes of entries that have left `replay`, and returns whether its rank has risen. */
static bool update_rank(struct consumer *consumer)
{
    const struct seqset *replay = &consumer->subscription->replay;
    struct key_share *share = consumer->share;
    int64_t noted, returned;
    while ((noted = first_noted(share)) != SEQ_NONE && !seqset_has(replay, noted))
        drop_first_noted(share);
    while ((returned = seqset_next(&share->returned, 0)) != SEQ_NONE &&
           !seqset_has(replay, returned))
        seqset_remove(&share->returned, returned);
    int64_t rank = min(min(noted, returned), share->behind);
    if (rank == consumer->rank)
        return false;
    consumer->rank = rank;
    lineup_reorder(consumer);
    return true;
}

static void lower_rank(struct consumer *consumer, int64_t seq)
{
    consumer->rank = min(consumer->rank, seq);
    lineup_reorder(consumer);
}

static int64_t replay_from(struct subscription *subscription)
{
    struct env *env = subscription->topic->dispatcher->env;
    if (subscription->keys->unsettled)
        move_keys(subscription, env);
    if (subscription->keys->unsettled) {
        timer_start_within(env, &subscription->resume, 0);
        return SEQ_NONE;
    }
    struct consumer *first;
    do
        first = lineup_first_ready(subscription);
    while (first && first->rank != SEQ_NONE && update_rank(first));
    return first ? min(first->rank, subscription->keys->front) : SEQ_NONE;
}

static void note_waiting(struct consumer *consumer, int64_t seq, const struct entry_info *info)
{
    struct key_share *share = consumer->share;
    lineup_park(consumer);
    if (seq >= share->behind)
        return;
    if (seq < consumer->subscription->keys->front) {
        /* The entry has been noted before, but a chunk may have been waiting for another
         * consumer. */
        if (info->flags & ENTRY_CHUNK)
            seqset_add(&share->returned, seq);
    } else if (share->noted.count - share->first_noted < MOST_NOTED) {
        vec_push(&share->noted, seq);
    } else {
        share->behind = seq;
    }
    lower_rank(consumer, seq);
}

static void passed(struct subscription *subscription, int64_t seq, const struct entry_info *info,
                   struct verdict why)
{
    struct key_router *keys = subscription->keys;
    struct draining_key *key = draining_key_of(subscription, info);
    if (key) {
        key->first_passed = min(key->first_passed, seq);
        key->passes++;
    }
    if (why.consumer && why.blocker != DISPATCH_BLOCKER_KEY_HELD)
        note_waiting(why.consumer, seq, info);
    keys->front = max(keys->front, seq + 1);

    /* The consumers that were looking at this entry have to look further on. */
    for (struct consumer *first; (first = lineup_first(subscription)) && first->rank <= seq;) {
        struct key_share *share = first->share;
        if (share->behind <= seq)
            share->behind = seq + 1 < keys->front ? seq + 1 : SEQ_NONE;
        while (first_noted(share) <= seq)
            drop_first_noted(share);
        seqset_remove(&share->returned, seq);
        update_rank(first);
    }
}

/* The rest of a chunked message goes to a key's old holder even while it drains. */
static void delivered(struct consumer *consumer, const struct entry_info *info)
{
    struct draining_key *key = draining_key_of(consumer->subscription, info);
    if (key)
        key->entries++;
}

/* Returns NULL while the keys are yet to move, after which dispatch looks at `replay` anew. */
static struct consumer *owner_to_tell(const struct subscription *subscription, uint16_t slot)
{
    return subscription->keys->unsettled ? NULL : key_ranges_owner(&subscription->key_ranges, slot);
}

static void requeued(struct subscription *subscription, int64_t seq, const struct entry_info *info)
{
    struct consumer *owner = seq < subscription->keys->front
                                 ? owner_to_tell(subscription, slot_of(subscription, info))
                                 : NULL;
    if (!owner || seq >= owner->share->behind)
        return;
    seqset_add(&owner->share->returned, seq);
    lower_rank(owner, seq);
}

/* The key's owner goes back for the entries that waited. */
static void finish_draining(struct subscription *subscription, struct draining_key *key)
{
    struct consumer *owner = owner_to_tell(subscription, key->slot);
    if (owner) {
        owner->share->behind = min(owner->share->behind, key->first_passed);
        lower_rank(owner, key->first_passed);
    }
    key->holder->keys_drained++;
    subscription->keys->drained++;
    stop_draining(subscription->keys, key);
}

static void released(struct subscription *subscription, const struct entry_info *info)
{
    struct draining_key *key = draining_key_of(subscription, info);
    if (key && --key->entries <= 0)
        finish_draining(subscription, key);
}

static void released_all(struct consumer *consumer)
{
    list_each(struct draining_key, key, &consumer->share->draining, link)
        finish_draining(consumer->subscription, key);
}

const struct selector key_shared_selector = {
    .name = "Key_Shared",
    .shared = true,
    .pick = pick,
    .admit = admit,
    .joined = joined,
    .left = left,
    .delivered = delivered,
    .replay_from = replay_from,
    .passed = passed,
    .requeued = requeued,
    .released = released,
    .released_all = released_all,
};
