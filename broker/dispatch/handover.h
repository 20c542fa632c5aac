/* Giving an entry to the consumer that was chosen for it. */
#pragma once

#include "broker/dispatch/internal.h"

/* Steps past an entry that was next to replay, or next to read. */
static inline void subscription_take(struct subscription *subscription, int64_t seq)
{
    if (seq == subscription->read)
        subscription->read++;
    else
        seqset_remove(&subscription->replay, seq);
}

void handover(struct consumer *consumer, const struct entry *entry);

/* Hands over an entry that may have members to take out, even if its topic has no filters. */
void handover_screened(struct consumer *consumer, const struct entry *entry);

/* The members that neither compaction nor a filter takes out, or NULL if a filter wants to wait. */
struct ack_set *handover_screen(struct subscription *subscription, const struct entry *entry);

struct filter_subject subscription_filter_subject(struct subscription *subscription);

/* Has the entries that a filter has put off come up again shortly. */
void subscription_retry_soon(struct subscription *subscription);
