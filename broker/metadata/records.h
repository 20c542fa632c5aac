/* The broker's metadata in the store: one JSON object per thing. */
#pragma once

#include "base/json.h"
#include "storage/store.h"

/* A row gives a kind's stored number, which never changes, and its name in a report. A salvage
 * takes the rows in order: it passes each record to the first function, and then calls the second.
 * A topic's or a package's record has its managed ledger's id, and a subscription's its cursor's.
 */
/* clang-format off */
#define RECORD_KINDS(X)                                                                                          \
    X(CLUSTER,           1, "a cluster",                           repair_cluster,        NULL)                  \
    X(TENANT,            2, "a tenant",                            repair_tenant,         NULL)                  \
    X(NAMESPACE,         3, "a namespace",                         repair_namespace,      NULL)                  \
    X(FAMILY,            4, "a topic's partitions and policies",   repair_family,         NULL)                  \
    X(GRANTS,           13, "permissions",                         repair_grants,         NULL)                  \
    X(PACKAGE,          32, "a package",                           repair_package,        NULL)                  \
    X(TOPIC,             5, "a topic",                             repair_topic,          adopt_managed_ledgers) \
    X(SUBSCRIPTION,      6, "a subscription",                      repair_subscription,   adopt_cursors)         \
    X(SEQUENCE,          7, "a producer's last sequence id",       repair_named_in_topic, NULL)                  \
    X(CHUNKED,          16, "a chunked message's progress",        repair_named_in_topic, NULL)                  \
    X(LAYOUT,           17, "a filtered batch's numbering",        repair_layout,         NULL)                  \
    X(OFFLOAD,          14, "an offloaded object",                 repair_offload,        NULL)                  \
    X(TRANSACTION,      10, "an open transaction",                 repair_transaction,    NULL)                  \
    X(TRANSACTION_ACKS, 11, "a transaction's acknowledgement",     repair_pending_ack,    NULL)                  \
    X(TRANSACTION_SPAN, 12, "a transaction's messages in a topic", repair_span,           rebuild_spans)         \
    X(OUTCOMES,         15, "how some transactions have ended",    repair_nothing,        NULL)                  \
    X(SEGMENT,          30, "a segment's origin and buckets",      repair_named_in_topic, NULL)                  \
    X(GROUP,            31, "a group of consumers, or a member",   repair_nothing,        NULL)                  \
    X(SCHEMA,            8, "a schema version",                    repair_nothing,        repair_schemas)        \
    X(SCHEMA_PART,       9, "part of a schema",                    repair_nothing,        NULL)                  \
    X(FAILURE_DOMAIN,   20, "a failure domain",                    repair_document,       NULL)                  \
    X(ISOLATION_POLICY, 21, "an isolation policy",                 repair_document,       NULL)                  \
    X(RESOURCE_GROUP,   22, "a resource group",                    repair_document,       NULL)                  \
    X(RESOURCE_QUOTA,   23, "a resource quota",                    repair_document,       NULL)                  \
    X(BOOKIE,           24, "a bookie",                            repair_document,       NULL)                  \
    X(SETTING,          25, "a dynamic setting",                   repair_document,       NULL)

enum record_kind {
#define X(kind, number, ...) RECORD_##kind = (number),
    RECORD_KINDS(X)
#undef X
};
/* clang-format on */

/* Refuses a record whose `content`, which may be NULL, is too large or finds no room. `use` is
 * DISK_FOR_CLEARING for a change that may be how an operator frees the disk. Errors call the
 * content `what`. */
enum err record_admit(struct store *store, enum disk_use use, const char *what,
                      const json_t *content, struct error *error);

/* Refuses `content` that is too large for any record. */
enum err record_fits(const char *what, const json_t *content, struct error *error);

/* Estimates the size of a record with this name and content, for store_admit(). */
int64_t record_size(const char *name, const json_t *content);

/* Takes the reference to `record`. */
void record_save(struct store *store, enum record_kind kind, int64_t id, json_t *record);

/* Passes each record of a kind, with its "name", to `load`, which returns false if the record
 * refers to something that does not exist. */
enum err records_load(struct store *store, enum record_kind kind,
                      bool (*load)(void *context, int64_t id, const char *name, json_t *record),
                      void *context, struct error *error);
