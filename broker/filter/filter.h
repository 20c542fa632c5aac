/* Running a topic's entry filters over an entry. */
#pragma once

#include "broker/dispatch/subscription.h"

/* Takes the members that are rejected out of `members`. False if the entry is to wait instead. */
bool filters_run(struct subscription *subscription, const struct entry *entry,
                 struct ack_set *members);

/* Whether any of them has a say in what this subscription gets. */
bool filters_apply(struct subscription *subscription);

/* Wakes the subscription shortly, by its `retry` timer. */
void filters_retry_soon(struct subscription *subscription);

/* Has an entry that was taken from dispatch come up again shortly. */
void filters_reschedule(struct subscription *subscription, int64_t seq);
