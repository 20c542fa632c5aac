/* Gives the transactions that were open at the last stop back to their topics and subscriptions. */
#include "broker/topic/internal.h"

#include "broker/metadata/records.h"

static struct transaction *txn_of(struct topic_host *host, const json_t *record)
{
    return map_get_id(&host->coordinator.open, json_int_at(record, "txn"));
}

static bool load_span(void *host, int64_t id, UNUSED const char *name, json_t *record)
{
    struct topic *topic = topic_by_id(host, json_int_at(record, "topic"));
    return topic && txn_buffer_load(&topic->core.txns, txn_of(host, record), id, record);
}

static bool load_pending_ack(void *host, int64_t id, const char *name, json_t *record)
{
    struct topic *topic = topic_by_id(host, json_int_at(record, "topic"));
    struct subscription *subscription = topic ? map_get(&topic->core.subscriptions, name) : NULL;
    struct transaction *txn = txn_of(host, record);
    if (subscription && txn)
        pending_acks_load(&subscription->pending_acks, txn, id, record);
    return subscription && txn;
}

enum err topic_host_load_transactions(struct topic_host *host, struct error *error)
{
    TRY(coordinator_load(&host->coordinator, error));
    TRY(records_load(host->store, RECORD_TRANSACTION_SPAN, load_span, host, error));
    return records_load(host->store, RECORD_TRANSACTION_ACKS, load_pending_ack, host, error);
}
