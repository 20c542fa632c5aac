#include "broker/dispatch/key_shared.h"

#include "broker/dispatch/selector.h"

static enum err admit(const struct subscription *subscription,
                      const struct consumer_options *options, struct error *error)
{
    const struct key_router *keys = subscription->keys;
    if (keys && (keys->sticky != options->sticky || keys->out_of_order != options->out_of_order))
        return error_set(error, ERR_CONSUMER_BUSY,
                         "Subscription is of different key_shared mode: its consumers are %s, and "
                         "%s delivery out of order",
                         keys->sticky ? "STICKY" : "AUTO_SPLIT",
                         keys->out_of_order ? "allow" : "do not allow");
    if (!options->sticky)
        return OK;
    return key_ranges_check(&subscription->key_ranges, options->ranges, options->range_count,
                            error);
}

static void find_draining_keys(struct key_router *keys, struct consumer *holder)
{
    seqset_each(seq, &holder->pending) {
        uint16_t slot = ledger_info(holder->subscription->feed->ledger, seq).key_slot;
        if (key_ranges_owner(&holder->subscription->key_ranges, slot) == holder)
            continue;
        struct draining_key *key = map_get_id(&keys->draining, slot);
        if (!key) {
            key = allocate(sizeof(*key));
            *key = (struct draining_key){.slot = slot, .holder = holder, .first_passed = SEQ_NONE};
            map_put_id(&keys->draining, slot, key);
        }
        key->entries++;
    }
}

static void reassign(struct subscription *subscription)
{
    struct key_router *keys = subscription->keys;
    if (!keys->sticky)
        key_ranges_balance(&subscription->key_ranges, subscription);
    map_clear(&keys->draining, free);
    vec_each(consumer, &subscription->consumers) {
        (*consumer)->replay_from = 0;
        seqset_clear(&(*consumer)->returned);
        if (!keys->out_of_order)
            find_draining_keys(keys, *consumer);
    }
}

static void joined(struct consumer *consumer, const struct consumer_options *options)
{
    struct subscription *subscription = consumer->subscription;
    if (!subscription->keys) {
        subscription->keys = NEW(struct key_router);
        subscription->keys->sticky = options->sticky;
        subscription->keys->out_of_order = options->out_of_order;
    }
    if (options->sticky)
        key_ranges_claim(&subscription->key_ranges, consumer, options->ranges,
                         options->range_count);
    reassign(subscription);
}

static void left(struct consumer *consumer)
{
    struct subscription *subscription = consumer->subscription;
    key_ranges_give_up(&subscription->key_ranges, consumer);
    reassign(subscription);
    if (subscription->consumers.count > 0)
        return;
    vec_free(&subscription->key_ranges.ranges);
    free(subscription->keys);
    subscription->keys = NULL;
}

static struct verdict pick(struct subscription *subscription, const struct entry_info *info)
{
    struct consumer *owner = key_ranges_owner(&subscription->key_ranges, info->key_slot);
    if (!owner)
        return (struct verdict){OBSTACLE_KEY_UNASSIGNED, NULL};
    const struct draining_key *key = map_get_id(&subscription->keys->draining, info->key_slot);
    return key ? (struct verdict){OBSTACLE_KEY_HELD, key->holder} : verdict_on(owner);
}

static int64_t first_to_try(struct consumer *consumer)
{
    int64_t seq;
    while ((seq = seqset_next(&consumer->returned, 0)) != SEQ_NONE &&
           !seqset_has(&consumer->subscription->replay, seq))
        seqset_remove(&consumer->returned, seq);
    return min(seq, consumer->replay_from);
}

static int64_t replay_from(struct subscription *subscription)
{
    int64_t from = SEQ_NONE;
    vec_each(consumer, &subscription->consumers) {
        if (!consumer_is_ready(*consumer))
            continue;
        from = min(from, first_to_try(*consumer));
        if (subscription->replay.count == 0)
            break; /* it matters only that someone is ready */
    }
    return from;
}

static void passed(struct subscription *subscription, int64_t seq, const struct entry_info *info)
{
    struct draining_key *key = map_get_id(&subscription->keys->draining, info->key_slot);
    if (key) {
        key->first_passed = min(key->first_passed, seq);
        key->passes++;
    }
    vec_each(consumer, &subscription->consumers) {
        if (!consumer_is_ready(*consumer))
            continue;
        (*consumer)->replay_from = max((*consumer)->replay_from, seq + 1);
        seqset_remove(&(*consumer)->returned, seq);
    }
}

/* The rest of a chunked message goes to a key's old holder even while it drains. */
static void delivered(struct consumer *consumer, const struct entry_info *info)
{
    struct draining_key *key = map_get_id(&consumer->subscription->keys->draining, info->key_slot);
    if (key)
        key->entries++;
}

static void requeued(struct subscription *subscription, int64_t seq, const struct entry_info *info)
{
    struct consumer *owner = key_ranges_owner(&subscription->key_ranges, info->key_slot);
    if (owner && seq < owner->replay_from)
        seqset_add(&owner->returned, seq);
}

/* Once a key has drained, its owner goes back for the entries that waited. */
static void released(struct subscription *subscription, const struct entry_info *info)
{
    struct draining_key *key = map_get_id(&subscription->keys->draining, info->key_slot);
    if (!key || --key->entries > 0)
        return;
    struct consumer *owner = key_ranges_owner(&subscription->key_ranges, info->key_slot);
    if (owner)
        owner->replay_from = min(owner->replay_from, key->first_passed);
    key->holder->keys_drained++;
    subscription->keys->drained++;
    free(map_remove_id(&subscription->keys->draining, info->key_slot));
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
};
