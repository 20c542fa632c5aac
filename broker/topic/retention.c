/* What stays of the messages that every durable subscription has consumed: what the retention
 * policy says or, where there is none, what the grace allows. */
#include "broker/topic/internal.h"

/* The grace is timed in this many steps, so a message may stay for one step longer. */
#define GRACE_STEPS 256

/* Past the cap, the grace gives up this fraction of it, so that it need not act on every commit. */
#define GRACE_CAP_SLACK 16

static void trim(struct topic *topic, int64_t seq)
{
    seq = min(seq, txn_buffer_read_end(&topic->core.txns));
    if (seq <= managed_ledger_first(topic->core.ml))
        return;
    topic_each_keeper(subscription, topic)
        subscription_overtake(subscription, seq);
    managed_ledger_trim(topic->core.ml, seq);
    txn_buffer_trim(&topic->core.txns);
}

/* The grace waits for readers too, and only its cap takes away what they have yet to read. */
bool retention_waits_for(const struct subscription *subscription)
{
    return subscription_is_durable(subscription) ||
           !subscription_core(subscription)->origin->policies->retention.chosen;
}

int64_t retention_consumed_end(const struct topic *topic)
{
    int64_t end = txn_buffer_read_end(&topic->core.txns);
    topic_each_keeper(subscription, topic)
        if (retention_waits_for(subscription))
            end = min(end, subscription_cursor(subscription)->floor);
    return end;
}

/* How many of the grace's steps are over. */
static size_t count_lapsed(const struct topic *topic)
{
    int64_t lapsed_ms = store_now_ms(topic->host->store) - SECONDS(topic->host->settings->grace_s);
    size_t count = 0;
    while (count < topic->consumed.count && topic->consumed.items[count].at_ms <= lapsed_ms)
        count++;
    return count;
}

int64_t retention_start(const struct topic *topic)
{
    const struct retention *retention = &topic->core.policies->retention;
    struct managed_ledger *ml = topic->core.ml;
    if (!retention->chosen) {
        size_t lapsed = count_lapsed(topic);
        return max(managed_ledger_first(ml),
                   lapsed > 0 ? topic->consumed.items[lapsed - 1].seq : 0);
    }
    int64_t keep =
        retention->minutes == 0 ? managed_ledger_committed(ml) : managed_ledger_first(ml);
    if (retention->minutes > 0)
        keep = managed_ledger_first_younger(ml, keep, MINUTES(retention->minutes));
    if (retention->megabytes > 0) {
        /* The last entry from which on there is still the whole limit. */
        int64_t offset =
            managed_ledger_offset(ml, managed_ledger_committed(ml)) - retention->megabytes * MIB;
        keep = max(keep, managed_ledger_search(ml, keep, BY_OFFSET, offset + 1) - 1);
    }
    return keep;
}

static int64_t trim_by_policy(struct topic *topic, const struct retention *retention)
{
    struct managed_ledger *ml = topic->core.ml;
    int64_t consumed = retention_consumed_end(topic);
    trim(topic, min(retention_start(topic), consumed));
    if (retention->minutes > 0 && managed_ledger_first(ml) < consumed)
        return managed_ledger_info(ml, managed_ledger_first(ml)).stored_ms +
               MINUTES(retention->minutes);
    return NEVER;
}

/* Grace */

static void set_graced_bytes(struct topic *topic, int64_t bytes)
{
    topic->host->graced_bytes += bytes - topic->graced_bytes;
    topic->graced_bytes = bytes;
    if (bytes > 0)
        list_push(&topic->host->graced, &topic->graced);
    else
        list_remove(&topic->graced);
}

static void count_graced_bytes(struct topic *topic)
{
    struct managed_ledger *ml = topic->core.ml;
    set_graced_bytes(topic, managed_ledger_offset(ml, managed_ledger_consumed_end(ml)) -
                                managed_ledger_offset(ml, managed_ledger_first(ml)));
}

void grace_forget(struct topic *topic)
{
    vec_free(&topic->consumed);
    set_graced_bytes(topic, 0);
}

/* The grace runs from when a message was consumed, however old it was by then. */
static void note_consumed(struct topic *topic, int64_t seq, int64_t grace_ms)
{
    int64_t now_ms = store_now_ms(topic->host->store);
    /* A seek has taken these back. */
    while (topic->consumed.count > 0 && vec_last(&topic->consumed)->seq > seq)
        topic->consumed.count--;
    struct consumed *last = topic->consumed.count > 0 ? vec_last(&topic->consumed) : NULL;
    if (seq == managed_ledger_first(topic->core.ml) || (last && last->seq == seq))
        return;
    if (last && now_ms - last->since_ms < grace_ms / GRACE_STEPS)
        *last = (struct consumed){seq, now_ms, last->since_ms};
    else
        vec_push(&topic->consumed, (struct consumed){seq, now_ms, now_ms});
}

/* Drops the steps that are over, and those whose messages the cap has taken. */
static void drop_spent_steps(struct topic *topic)
{
    size_t spent = count_lapsed(topic);
    while (spent < topic->consumed.count &&
           topic->consumed.items[spent].seq <= managed_ledger_first(topic->core.ml))
        spent++;
    vec_remove(&topic->consumed, 0, spent);
    if (topic->consumed.count == 0)
        vec_free(&topic->consumed);
}

static int64_t trim_by_grace(struct topic *topic)
{
    int64_t grace_ms = SECONDS(topic->host->settings->grace_s);
    note_consumed(topic, retention_consumed_end(topic), grace_ms);
    trim(topic, retention_start(topic));
    drop_spent_steps(topic);
    count_graced_bytes(topic);
    return topic->consumed.count > 0 ? topic->consumed.items[0].at_ms + grace_ms : NEVER;
}

int64_t retention_trim(struct topic *topic)
{
    if (!topic->core.policies->retention.chosen)
        return trim_by_grace(topic);
    grace_forget(topic);
    return trim_by_policy(topic, &topic->core.policies->retention);
}

void topic_trim(struct topic *topic)
{
    if (!topic->core.policies->retention.chosen)
        trim(topic, managed_ledger_consumed_end(topic->core.ml));
    retention_trim(topic);
}

static void cut_off(struct topic *topic, int64_t seq)
{
    topic_each_keeper(subscription, topic)
        if (subscription_is_durable(subscription)) {
            subscription_pass_over(subscription, seq, FATE_SKIPPED);
            cursor_save(subscription_cursor(subscription));
        }
    trim(topic, seq);
    retention_trim(topic);
    upkeep_soon(topic);
}

void topic_evict(struct topic *topic, int64_t seq)
{
    struct managed_ledger *ml = topic->core.ml;
    seq = min(seq, txn_buffer_read_end(&topic->core.txns));
    if (seq <= managed_ledger_first(ml))
        return;
    struct mark from = managed_ledger_mark(ml, managed_ledger_first(ml));
    struct mark to = managed_ledger_mark(ml, seq);
    topic->evicted.messages += to.messages - from.messages;
    topic->evicted.bytes += to.offset - from.offset;
    cut_off(topic, seq);
}

void topic_truncate(struct topic *topic)
{
    topic_erase_compacted(topic);
    topic->truncated_end = txn_buffer_read_end(&topic->core.txns);
    cut_off(topic, topic->truncated_end);
}

/* The most that a topic may keep, if all together are to keep no more than `goal`, which is less
 * than they do. Each round shares out what those below the level leave unused. */
static int64_t fair_level(const struct topic_host *host, int64_t goal)
{
    for (int64_t level = 0;;) {
        int64_t unused = goal, above = 0;
        list_each(struct topic, topic, &host->graced, graced) {
            unused -= min(topic->graced_bytes, level);
            above += topic->graced_bytes > level;
        }
        if (above == 0 || unused < above)
            return level;
        level += unused / above;
    }
}

/* The grace gives way before the disk is full. What it has given up is counted first. */
static int64_t grace_cap(struct topic_host *host)
{
    int64_t cap = host->settings->grace_mb * MIB;
    int64_t room = host->graced_bytes > 0 ? store_room(host->store, DISK_FOR_GRACE) : 0;
    return room < 0 && !store_is_reclaiming(host->store) ? clamp(host->graced_bytes + room, 0, cap)
                                                         : cap;
}

/* Cuts the topics that keep the most down to one level, so that a flood on one topic does not cost
 * a quiet one its few messages. */
void grace_enforce_cap(struct topic_host *host)
{
    int64_t cap = grace_cap(host);
    if (host->graced_bytes <= cap)
        return;
    int64_t level = fair_level(host, cap - cap / GRACE_CAP_SLACK);
    list_each(struct topic, topic, &host->graced, graced) {
        if (topic->graced_bytes <= level)
            continue;
        struct managed_ledger *ml = topic->core.ml;
        int64_t offset = managed_ledger_offset(ml, managed_ledger_consumed_end(ml)) - level;
        trim(topic, managed_ledger_search(ml, managed_ledger_first(ml), BY_OFFSET, offset));
        count_graced_bytes(topic);
    }
}
