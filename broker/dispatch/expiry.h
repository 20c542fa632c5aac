/* Expiry. The TTL bounds the backlog of a durable subscription. It hides nothing from a reader, and
 * nothing that a subscription has sought: what was stored by then stays until it is acknowledged,
 * or until no consumer has come for a day. */
#pragma once

#include "broker/dispatch/subscription.h"

/* Acknowledges what was stored `age_ms` ago or earlier, sought or not. */
void subscription_expire(struct subscription *subscription, int64_t age_ms);

/* Counts as expired what has been acknowledged since the backlog was `backlog`. */
void subscription_count_expired(struct subscription *subscription, int64_t backlog);

/* Expires what the topic's TTL says. */
void subscription_apply_ttl(struct subscription *subscription);

/* When the TTL next has something to expire, by store_now_ms(), or NEVER. */
int64_t subscription_ttl_due_ms(const struct subscription *subscription);
