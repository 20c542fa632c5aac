#include "broker/dispatch/compacted_dispatch.h"

#include "broker/dispatch/handover.h"
#include "broker/dispatch/renumber.h"

/* Reads a compacted entry under its original seq, or returns false if its bytes must be awaited. */
static bool read_kept(struct subscription *subscription, struct compacted_entry kept,
                      struct entry *entry)
{
    if (dispatcher_queue_for_output(subscription,
                                    managed_ledger_info(kept.cursor->ml, kept.place).size))
        return false;
    const struct entry *found = cursor_read(kept.cursor, kept.place);
    if (!found) {
        dispatcher_fetch(subscription, kept.cursor, kept.place, kept.place + MOST_READ_AHEAD);
        return false;
    }
    *entry = (struct entry){kept.seq, found->info, found->data};
    entry->info.messages_before =
        found->info.flags & ENTRY_COPY ? found->info.origin_index : NO_INDEX;
    return true;
}

/* Returns false if a filter wants the entry to wait. */
static bool send_catch_up(struct consumer *consumer, const struct entry *entry)
{
    struct subscription *subscription = consumer->subscription;
    const struct selector *selector = subscription->selector;
    bool wanted = !selector->wants || selector->wants(subscription, &entry->info);
    struct ack_set *passed = wanted ? handover_screen(subscription, entry) : ack_set_new(0);
    subscription->view.next = entry->seq;
    if (!passed) {
        subscription_retry_soon(subscription);
        return false;
    }
    if (passed->unacked > 0) {
        renumber_and_send(consumer, &(struct delivery){entry, passed, 0}, passed);
        catch_up_sent(&subscription->view, entry->seq, passed);
    } else {
        free(passed);
    }
    subscription->view.next++;
    return true;
}

int64_t compacted_move(struct subscription *subscription, enum move move, const struct plan *plan)
{
    if (move == MOVE_END_CATCH_UP) {
        subscription->view.next = subscription->view.end;
        return 0;
    }
    if (move == MOVE_SKIP_TO_COMPACTED) {
        subscription->read = max(subscription->read, plan->kept.seq);
        subscription_pass_over(subscription, plan->kept.seq, FATE_SKIPPED);
        return 0;
    }
    struct entry entry;
    if (!read_kept(subscription, plan->kept, &entry))
        return -1;
    if (move == MOVE_SEND_COMPACTED)
        handover_screened(plan->verdict.consumer, &entry);
    else if (!send_catch_up(plan->verdict.consumer, &entry))
        return -1;
    return entry.info.size;
}
