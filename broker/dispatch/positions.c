/* Where a subscription stands and where it ends, as clients ask about them. */
#include "broker/dispatch/internal.h"

static const struct last_message none = {{-1, -1}, -1};

static struct last_message last_compacted(struct topic_core *core)
{
    struct managed_ledger *compacted = core->compaction.kept.ml;
    if (!compacted || managed_ledger_committed(compacted) == 0)
        return none;
    int64_t seq = managed_ledger_info(compacted, managed_ledger_committed(compacted) - 1).origin;
    return (struct last_message){managed_ledger_position(core->ml, seq),
                                 core->compaction.kept.last_member};
}

static struct last_message stored_message(struct topic_core *core, int64_t seq)
{
    struct entry_info info = managed_ledger_info(core->ml, seq);
    return (struct last_message){managed_ledger_position(core->ml, seq),
                                 info.flags & ENTRY_BATCH ? (int32_t)info.messages - 1 : -1};
}

static struct last_message last_stored(struct topic_core *core, int64_t from)
{
    int64_t seq = txn_buffer_last_live(&core->txns, txn_buffer_read_end(&core->txns));
    return seq < max(from, managed_ledger_first(core->ml)) ? none : stored_message(core, seq);
}

static struct last_message last_readable(struct topic_core *core, bool compacted)
{
    struct last_message last = last_stored(core, compacted ? core->compaction.kept.horizon : 0);
    return last.position.entry_id < 0 && compacted ? last_compacted(core) : last;
}

struct last_message subscription_last_readable(const struct subscription *subscription)
{
    struct topic_core *core = subscription->topic->origin;
    struct last_message last = last_readable(core, subscription->view.wanted);
    int64_t removal = core->compaction.kept.removals_end - 1;
    if (subscription->view.wanted &&
        removal >= max(subscription->view.raw_from, managed_ledger_first(core->ml)) &&
        managed_ledger_locate(core->ml, last.position) <= removal)
        return stored_message(core, removal);
    return last;
}

struct last_message topic_core_last_message(struct topic_core *core)
{
    struct last_message last = last_stored(core, 0);
    return last.position.entry_id < 0 ? last_compacted(core) : last;
}

struct position subscription_mark_delete_position(const struct subscription *subscription)
{
    struct managed_ledger *ml = subscription->topic->ml;
    int64_t catch_up = subscription->view.wanted ? max(catch_up_first_unacked(&subscription->view),
                                                       managed_ledger_config(ml)->named_from)
                                                 : SEQ_NONE;
    return managed_ledger_position(ml, min(subscription->cursor->floor, catch_up) - 1);
}
