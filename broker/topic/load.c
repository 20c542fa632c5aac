/* Gives the records that belong to topics back to them, at a start. */
#include "broker/topic/internal.h"

#include "broker/metadata/records.h"

static struct topic *topic_in(struct topic_host *host, const json_t *record)
{
    return topic_by_id(host, json_int_at(record, "topic"));
}

static struct subscription *subscription_in(struct topic_host *host, const json_t *record,
                                            const char *name)
{
    struct topic *topic = topic_in(host, record);
    const struct topic_core *core = topic ? topic_core_of_stored(&topic->core, &name) : NULL;
    return core ? map_get(&core->subscriptions, name) : NULL;
}

static bool load_subscription(void *host, int64_t id, const char *name, json_t *record)
{
    struct topic *topic = topic_in(host, record);
    struct topic_core *core = topic ? topic_core_of_stored(&topic->core, &name) : NULL;
    return core && subscription_load(core, id, name, record);
}

static bool load_layout(void *host, int64_t id, const char *name, json_t *record)
{
    struct subscription *subscription = subscription_in(host, record, name);
    if (subscription)
        subscription_load_layout(subscription, id, record);
    return subscription != NULL;
}

enum err topic_host_load(struct topic_host *host, struct error *error)
{
    TRY(records_load(host->store, RECORD_SUBSCRIPTION, load_subscription, host, error));
    TRY(records_load(host->store, RECORD_LAYOUT, load_layout, host, error));
    TRY(records_load(host->store, RECORD_SEQUENCE, sequence_load, host, error));
    return records_load(host->store, RECORD_CHUNKED, chunked_load, host, error);
}

static struct transaction *txn_of(struct topic_host *host, const json_t *record)
{
    return map_get_id(&host->coordinator.open, json_int_at(record, "txn"));
}

static bool load_span(void *host, int64_t id, UNUSED const char *name, json_t *record)
{
    struct topic *topic = topic_in(host, record);
    return topic && txn_buffer_load(&topic->core.txns, txn_of(host, record), id, record);
}

static bool load_pending_ack(void *host, int64_t id, const char *name, json_t *record)
{
    struct subscription *subscription = subscription_in(host, record, name);
    struct transaction *txn = txn_of(host, record);
    if (subscription && txn)
        subscription_load_pending_ack(subscription, txn, id, record);
    return subscription && txn;
}

enum err topic_host_load_transactions(struct topic_host *host, struct error *error)
{
    TRY(coordinator_load(&host->coordinator, error));
    TRY(records_load(host->store, RECORD_TRANSACTION_SPAN, load_span, host, error));
    return records_load(host->store, RECORD_TRANSACTION_ACKS, load_pending_ack, host, error);
}
