/* Shared by the files that repair the broker's records. */
#pragma once

#include "base/text.h"
#include "broker/metadata/records.h"
#include "proto/topic_name.h"
#include "storage/inspect/inspection.h"

/* A record of JSON. What it holds when the repair ends is what is written. */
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
    struct map tenants, namespaces, families, topics; /* records by name */
    struct map transactions;                          /* by id */
    json_t *clusters, *in_topics;                     /* the names met so far */
};

/* metadata.c */

/* Takes the reference to `json`. An `id` of 0 asks for a new one. */
struct repair_record *repair_record_rebuild(struct repair *repair, int64_t kind, int64_t id,
                                            json_t *json);
void repair_record_drop(struct repair *repair, struct repair_record *record, const char *why);

/* Drops it if another has its name, and returns whether it stays. */
bool repair_record_enrol(struct repair *repair, struct map *names, struct repair_record *record);

/* places.c: what holds the topics */
void repair_cluster(struct repair *repair, struct repair_record *record);
void repair_tenant(struct repair *repair, struct repair_record *record);
void repair_namespace(struct repair *repair, struct repair_record *record);
void repair_family(struct repair *repair, struct repair_record *record);
void repair_grants(struct repair *repair, struct repair_record *record);
void need_family(struct repair *repair, const struct topic_name *topic);

/* topics.c: topics, and what belongs to one */
void repair_topic(struct repair *repair, struct repair_record *record);
void adopt_managed_ledgers(struct repair *repair);
void repair_subscription(struct repair *repair, struct repair_record *record);
void adopt_cursors(struct repair *repair);
void repair_named_in_topic(struct repair *repair, struct repair_record *record);
void repair_layout(struct repair *repair, struct repair_record *record);
void repair_offload(struct repair *repair, struct repair_record *record);
void repair_transaction(struct repair *repair, struct repair_record *record);
void repair_pending_ack(struct repair *repair, struct repair_record *record);
void repair_span(struct repair *repair, struct repair_record *record);

/* spans.c: makes anew the lost records of open and aborted transactions' entries */
void rebuild_spans(struct repair *repair);

/* schemas.c */
void repair_schemas(struct inspection *inspection);
