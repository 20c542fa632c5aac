#include "broker/dispatch/subscription.h"

static const struct last_message none = {{-1, -1}, -1};

static struct last_message last_compacted(struct topic_core *core)
{
    struct managed_ledger *compacted = core->compaction.kept.ml;
    if (!compacted || compacted->committed == 0)
        return none;
    int64_t seq = managed_ledger_info(compacted, compacted->committed - 1).origin;
    return (struct last_message){managed_ledger_position(core->ml, seq),
                                 core->compaction.kept.last_member};
}

struct last_message topic_core_stored_message(struct topic_core *core, int64_t seq)
{
    struct entry_info info = managed_ledger_info(core->ml, seq);
    return (struct last_message){managed_ledger_position(core->ml, seq),
                                 info.flags & ENTRY_BATCH ? (int32_t)info.messages - 1 : -1};
}

static struct last_message last_stored(struct topic_core *core, int64_t from)
{
    int64_t seq = txn_buffer_last_live(&core->txns, txn_buffer_read_end(&core->txns));
    return seq < max(from, core->ml->first) ? none : topic_core_stored_message(core, seq);
}

struct last_message topic_core_last_readable(struct topic_core *core, bool compacted)
{
    struct last_message last = last_stored(core, compacted ? core->compaction.kept.horizon : 0);
    return last.position.entry_id < 0 && compacted ? last_compacted(core) : last;
}

struct last_message subscription_last_readable(const struct subscription *subscription)
{
    struct topic_core *core = subscription->topic;
    struct last_message last = topic_core_last_readable(core, subscription->view.wanted);
    int64_t removal = core->compaction.kept.removals_end - 1;
    if (subscription->view.wanted && removal >= max(subscription->view.raw_from, core->ml->first) &&
        managed_ledger_locate(core->ml, last.position) <= removal)
        return topic_core_stored_message(core, removal);
    return last;
}

struct last_message topic_core_last_message(struct topic_core *core)
{
    struct last_message last = last_stored(core, 0);
    return last.position.entry_id < 0 ? last_compacted(core) : last;
}

int64_t topic_core_find_time(struct topic_core *core, int64_t publish_ms)
{
    struct managed_ledger *compacted = core->compaction.kept.ml;
    int64_t seq = managed_ledger_search(core->ml, core->ml->first, BY_PUBLISH_TIME, publish_ms);
    int64_t place =
        compacted ? managed_ledger_search(compacted, 0, BY_PUBLISH_TIME, publish_ms) : 0;
    return compacted && place < compacted->committed
               ? min(seq, managed_ledger_info(compacted, place).origin)
               : seq;
}
