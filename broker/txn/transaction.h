/* A transaction.
 *
 *                commit, abort or timeout            the outcome is on disk
 *     begin --> open ----------------------> ending ------------------------> freed
 *
 * While it is open, it joins the buffers of the topics that it sends to, and adds to the pending
 * acknowledgements of subscriptions. While it is ending, its entries are still held back, so that
 * no consumer acts on an outcome that a crash could undo. */
#pragma once

#include "base/json.h"
#include "base/timer.h"
#include "storage/store.h"

enum txn_state {
    TXN_NONE,
    TXN_OPEN,
    TXN_COMMITTED,
    TXN_ABORTED,
};

struct transaction {
    struct coordinator *coordinator;
    int64_t id, number;            /* its least and most significant bits */
    char *owner;                   /* the role that began it, or NULL */
    int64_t opened_ms, timeout_ms; /* by store_now_ms() */
    int64_t opened_wall_ms;        /* what clients are shown */

    /* A topic or a subscription that is deleted takes its part out of these. */
    struct list spans; /* struct txn_span, for each topic that it has sent to */
    struct list acks;  /* struct txn_acks, for each subscription that it has acknowledged on */

    json_t *announced; /* names that its client gave: subscriptions by topic, and "" for sends */
    int64_t announced_count, announced_bytes;

    struct timer timeout;
    struct store_waiter ending;
};
