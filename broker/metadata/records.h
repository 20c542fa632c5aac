/* The broker's metadata in the store: one JSON object per thing. */
#pragma once

#include "base/json.h"
#include "storage/store.h"

/* Stored, so the numbers never change. */
enum record_kind {
    RECORD_CLUSTER = 1,
    RECORD_TENANT = 2,
    RECORD_NAMESPACE = 3,
    RECORD_FAMILY = 4,
    RECORD_TOPIC = 5,        /* under its managed ledger's id */
    RECORD_SUBSCRIPTION = 6, /* under its cursor's id */
    RECORD_SEQUENCE = 7,     /* how far a producer name has come, for deduplication */
    RECORD_SCHEMA = 8,
    RECORD_SCHEMA_PART = 9,
    RECORD_TRANSACTION = 10,
    RECORD_TRANSACTION_ACKS = 11,
    RECORD_TRANSACTION_SPAN = 12,
    RECORD_GRANTS = 13,
    RECORD_OFFLOAD = 14,
    RECORD_OUTCOMES = 15, /* how the transactions among 64 ids have ended */
    RECORD_CHUNKED = 16,  /* how far a chunked message has come */
    RECORD_LAYOUT = 17,   /* how a batch was numbered for a subscription */
    RECORD_FAILURE_DOMAIN = 20,
    RECORD_ISOLATION_POLICY = 21,
    RECORD_RESOURCE_GROUP = 22,
    RECORD_RESOURCE_QUOTA = 23,
    RECORD_BOOKIE = 24,
    RECORD_SETTING = 25,
};

/* Refuses a record whose `content`, which may be NULL, is too large or finds no room. `use` is
 * DISK_FOR_CLEARING for a change that may be how an operator frees the disk. Errors call the
 * content `what`. */
enum err record_admit(struct store *store, enum disk_use use, const char *what,
                      const json_t *content, struct error *error);

/* Refuses `content` that is too large for any record. */
enum err record_fits(const char *what, const json_t *content, struct error *error);

/* About what a record with this name and content holds, for store_admit(). */
int64_t record_size(const char *name, const json_t *content);

/* Takes the reference to `record`. */
void record_save(struct store *store, enum record_kind kind, int64_t id, json_t *record);

/* Passes each record of a kind, with its "name", to `load`. That returns false if the record
 * refers to something that does not exist. */
enum err records_load(struct store *store, enum record_kind kind,
                      bool (*load)(void *context, int64_t id, const char *name, json_t *record),
                      void *context, struct error *error);
