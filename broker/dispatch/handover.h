/* Giving an entry to the consumer that was chosen for it. */
#pragma once

#include "broker/dispatch/consumer.h"

/* Steps past an entry that was next to replay, or next to read. */
static inline void subscription_take(struct subscription *subscription, int64_t seq)
{
    if (seq == subscription->read)
        subscription->read++;
    else
        seqset_remove(&subscription->replay, seq);
}

void handover(struct consumer *consumer, const struct entry *entry);

/* The same, for an entry that may have members to take out whatever the topic's filters. */
void handover_screened(struct consumer *consumer, const struct entry *entry);

/* The members that neither compaction nor a filter takes out, or NULL if a filter wants to wait. */
struct ack_set *handover_screen(struct subscription *subscription, const struct entry *entry);
