/* Shared by the files that repair the broker's records. */
#pragma once

#include "base/text.h"
#include "broker/metadata/records.h"
#include "proto/topic_name.h"
#include "storage/inspect/inspection.h"

/* A repair changes a record's JSON in place, and writes it back at the end. */
struct repair_record {
    int64_t kind, id;
    const char *name;
    json_t *json;
    size_t place; /* among the inspection's records */
    bool rebuilt, changed, dropped;
};

struct repair {
    struct inspection *inspection;
    VEC(struct repair_record *) records;
    struct map named;        /* the enrolled records, by kind, topic and name */
    struct map transactions; /* by id */
    json_t *clusters;        /* their names */
};

/* Adds a record, and takes the reference to `json`. An `id` of 0 asks for a new one. */
struct repair_record *repair_rebuild(struct repair *repair, int64_t kind, int64_t id, json_t *json);
void repair_drop(struct repair *repair, struct repair_record *record, const char *why);

/* Drops the record if another of its kind and topic has its name, and returns whether it stays. */
bool repair_enrol(struct repair *repair, struct repair_record *record);

/* Finds an enrolled record. `topic` is an id, or 0 for a kind that belongs to no topic. */
struct repair_record *repair_find(struct repair *repair, int64_t kind, int64_t topic,
                                  const char *name);

/* Rebuilds the topic's family, namespace and tenant, where they are lost. */
void need_family(struct repair *repair, const struct topic_name *topic);

/* RECORD_KINDS names these functions. */
typedef void repair_fn(struct repair *repair, struct repair_record *record);
repair_fn repair_cluster, repair_tenant, repair_namespace, repair_family, repair_grants,
    repair_topic, repair_subscription, repair_named_in_topic, repair_layout, repair_offload,
    repair_transaction, repair_pending_ack, repair_span, repair_package;

typedef void repair_pass_fn(struct repair *repair);
repair_pass_fn adopt_managed_ledgers, adopt_cursors, rebuild_spans, repair_schemas;
