#include "broker/dispatch/compacted_dispatch.h"

#include "broker/dispatch/handover.h"
#include "broker/dispatch/renumber.h"
#include "broker/filter/filter.h"

/* The bytes of a survivor, under its original seq. False if they have to wait. */
static bool read_survivor(struct subscription *subscription, struct survivor survivor,
                          struct entry *entry)
{
    if (dispatcher_queue_for_output(subscription,
                                    ledger_info(survivor.cursor->ledger, survivor.place).size))
        return false;
    const struct entry *found = cursor_read(survivor.cursor, survivor.place);
    if (found)
        *entry = (struct entry){survivor.seq, found->info, found->data};
    else
        dispatcher_fetch(subscription, survivor.cursor, survivor.place,
                         survivor.place + MOST_READ_AHEAD);
    return found != NULL;
}

/* False if a filter wants to wait. */
static bool send_owed(struct consumer *consumer, const struct entry *entry)
{
    struct subscription *subscription = consumer->subscription;
    const struct selector *selector = subscription->selector;
    bool wanted = !selector->wants || selector->wants(subscription, &entry->info);
    struct ack_set *passed = wanted ? handover_screen(subscription, entry) : ack_set_new(0);
    subscription->view.next = entry->seq;
    if (!passed) {
        filters_retry_soon(subscription);
        return false;
    }
    if (passed->unacked > 0) {
        renumber_and_send(consumer, &(struct delivery){entry, passed, 0}, passed);
        compacted_sent(subscription, entry->seq, passed);
    } else {
        free(passed);
    }
    subscription->view.next++;
    return true;
}

int64_t survivors_move(struct subscription *subscription, enum move move, const struct plan *plan)
{
    if (move == MOVE_END_OWED) {
        subscription->view.next = subscription->view.end;
        return 0;
    }
    if (move == MOVE_SKIP_TO_SURVIVOR) {
        subscription->read = max(subscription->read, plan->survivor.seq);
        subscription_skip_to(subscription, plan->survivor.seq);
        return 0;
    }
    struct entry entry;
    if (!read_survivor(subscription, plan->survivor, &entry))
        return -1;
    if (move == MOVE_SEND_SURVIVOR)
        handover_screened(plan->verdict.consumer, &entry);
    else if (!send_owed(plan->verdict.consumer, &entry))
        return -1;
    return entry.info.size;
}
