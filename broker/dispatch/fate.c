#include "broker/dispatch/fate.h"

#include "broker/dispatch/selector.h"

#define MOST_RUNS 256

const char *const fate_names[] = {"waiting",   "uncommitted",   "aborted",      "delayed",
                                  "delivered", "acknowledging", "acknowledged", "expired",
                                  "skipped",   "done"};

/* Remembering */

static void add_run(struct fates *fates, struct fate_run run)
{
    struct fate_run *last = fates->runs.count > 0 ? vec_last(&fates->runs) : NULL;
    if (last && last->end == run.from && last->fate == run.fate) {
        last->end = run.end;
        return;
    }
    if (last && fates->runs.count == MOST_RUNS) {
        for (size_t i = 0; i < MOST_RUNS / 2; i++)
            fates->known_from = max(fates->known_from, fates->runs.items[i].end);
        vec_remove(&fates->runs, 0, MOST_RUNS / 2);
    }
    vec_push(&fates->runs, run);
}

void subscription_note_fate(struct subscription *subscription, int64_t from, int64_t end,
                            enum fate fate)
{
    const struct cursor *cursor = subscription->cursor;
    from = seqset_next_absent(&cursor->acked, max(from, cursor->floor));
    for (int runs = 0; from < end; runs++) {
        /* Among very many holes, the rest is not told apart. */
        int64_t run_end = runs < MOST_RUNS ? min(seqset_next(&cursor->acked, from), end) : end;
        add_run(&subscription->fates,
                (struct fate_run){from, run_end, runs < MOST_RUNS ? fate : FATE_DONE});
        from = seqset_next_absent(&cursor->acked, run_end);
    }
}

void subscription_pass_over(struct subscription *subscription, int64_t seq, enum fate fate)
{
    subscription_note_fate(subscription, 0, seq, fate);
    subscription_skip_to(subscription, seq);
}

void subscription_reset_fates(struct subscription *subscription, enum fate fate)
{
    struct fates *fates = &subscription->fates;
    vec_free(&fates->runs);
    fates->known_from = subscription->cursor->floor;
    fates->skipped_end = fate == FATE_SKIPPED ? fates->known_from : 0;
}

/* Telling */

static enum fate how_it_went(const struct fates *fates, int64_t seq)
{
    vec_each(run, &fates->runs)
        if (seq >= run->from && seq < run->end)
            return run->fate;
    return seq < fates->skipped_end  ? FATE_SKIPPED
           : seq < fates->known_from ? FATE_DONE
                                     : FATE_ACKNOWLEDGED;
}

static bool is_being_acknowledged(const struct subscription *subscription, int64_t seq,
                                  int64_t member, int64_t messages)
{
    const struct pending_acks *acks = &subscription->pending_acks;
    struct ack_set *members = ack_set_new(messages);
    pending_acks_hide(acks, seq, members);
    bool pending =
        !ack_set_has(members, member) || (acks->cumulative && seq < acks->cumulative->seq);
    free(members);
    return pending;
}

/* Where order matters, all that has been read is with the active consumer. */
static const struct consumer *holder_of(struct subscription *subscription, int64_t seq)
{
    if (subscription->consumers.count == 0 || subscription->selector->shared)
        return subscription_holder_of(subscription, NULL, seq);
    return seq < subscription->read && !seqset_has(&subscription->replay, seq) &&
                   !seqset_has(&subscription->rescheduled, seq)
               ? subscription->active
               : NULL;
}

/* Only Shared and Key_Shared subscriptions delay. One without consumers may become either. */
static bool is_delayed(const struct subscription *subscription, const struct entry_info *info)
{
    const struct topic_core *core = subscription->topic;
    return (!subscription->selector || subscription->selector->shared) &&
           core->policies->delayed_delivery.active &&
           info->deliver_at_ms > store_now_ms(managed_ledger_store(core->ml));
}

struct message_fate subscription_fate_of(struct subscription *subscription, int64_t seq,
                                         int64_t member)
{
    struct topic_core *core = subscription->topic;
    const struct cursor *cursor = subscription->cursor;
    if (subscription->view.wanted && map_get_id(&subscription->view.outstanding, seq))
        return (struct message_fate){FATE_DELIVERED, subscription->active, 0};
    if (subscription->view.wanted && seq >= subscription->view.next && seq < subscription->view.end)
        return (struct message_fate){.fate = FATE_WAITING};
    enum txn_state txn =
        seq < managed_ledger_first(core->ml) ? TXN_NONE : txn_buffer_state_at(&core->txns, seq);
    if (txn == TXN_ABORTED)
        return (struct message_fate){.fate = FATE_ABORTED};
    if (seq < managed_ledger_first(core->ml) || cursor_is_acked(cursor, seq))
        return (struct message_fate){.fate = how_it_went(&subscription->fates, seq)};
    const struct ack_set *unacked = cursor_ack_set(cursor, seq);
    if (unacked && !ack_set_has(unacked, member))
        return (struct message_fate){.fate = FATE_ACKNOWLEDGED};

    struct entry_info info = managed_ledger_info(core->ml, seq);
    const struct consumer *holder = holder_of(subscription, seq);
    enum fate fate = txn == TXN_OPEN ? FATE_UNCOMMITTED
                     : is_being_acknowledged(subscription, seq, member, info.messages)
                         ? FATE_ACKNOWLEDGING
                     : holder                          ? FATE_DELIVERED
                     : is_delayed(subscription, &info) ? FATE_DELAYED
                                                       : FATE_WAITING;
    return (struct message_fate){fate, holder, seqcount_get(&subscription->redeliveries, seq)};
}
