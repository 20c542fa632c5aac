/* Acknowledgements made in a transaction. Until it ends they are claims: the messages are not
 * dispatched again, and no other transaction may have them. Each claim is stored by itself. */
#pragma once

#include "broker/dispatch/consumer.h"

/* Refuses with ERR_TXN_CONFLICT what is acknowledged already or claimed by another transaction. */
enum err pending_acks_add(struct consumer *consumer, int64_t txn, const struct ack *ack,
                          struct error *error);

/* A commit acknowledges the claims, by store_barrier(), and an abort has them delivered again. */
void pending_acks_end(struct subscription *subscription, int64_t txn, enum txn_state outcome);

/* Rebuilds a claim from its record. */
void pending_acks_load(struct subscription *subscription, int64_t id, const json_t *record);

void pending_acks_erase(struct subscription *subscription);
void pending_acks_free(struct subscription *subscription);

/* Takes the members that are claimed out of `members`. */
void pending_acks_hide(const struct subscription *subscription, int64_t seq,
                       struct ack_set *members);

static inline bool pending_acks_cover(const struct subscription *subscription, int64_t seq)
{
    return subscription->pending_acks && map_get_id(&subscription->pending_acks->by_seq, seq);
}

/* The entry up to which the transaction has acknowledged cumulatively, or -1. */
int64_t pending_acks_cumulative(const struct subscription *subscription, int64_t txn);
