/* Shared by the files that mend the broker's records. */
#pragma once

#include "base/text.h"
#include "broker/metadata/records.h"
#include "proto/topic_name.h"
#include "storage/inspect/inspection.h"

/* A record of JSON. What it holds when the mending ends is what is written. */
struct fact {
    int64_t kind, id;
    const char *name;
    json_t *json;
    size_t place; /* among the survey's records */
    bool rebuilt, changed, dropped;
};

struct mender {
    struct survey *survey;
    VEC(struct fact *) facts;
    struct map tenants, namespaces, families, topics; /* facts by name */
    struct map transactions;                          /* by id */
    json_t *clusters, *in_topics;                     /* the names met so far */
};

/* metadata.c */

/* Takes the reference to `json`. An `id` of 0 asks for a new one. */
struct fact *fact_rebuild(struct mender *mender, int64_t kind, int64_t id, json_t *json);
void fact_drop(struct mender *mender, struct fact *fact, const char *why);

/* Drops it if another has its name, and returns whether it stays. */
bool fact_enrol(struct mender *mender, struct map *names, struct fact *fact);

/* places.c: what holds the topics */
void mend_cluster(struct mender *mender, struct fact *fact);
void mend_tenant(struct mender *mender, struct fact *fact);
void mend_namespace(struct mender *mender, struct fact *fact);
void mend_family(struct mender *mender, struct fact *fact);
void mend_grants(struct mender *mender, struct fact *fact);
void need_family(struct mender *mender, const struct topic_name *topic);

/* topics.c: topics, and what belongs to one */
void mend_topic(struct mender *mender, struct fact *fact);
void adopt_ledgers(struct mender *mender);
void mend_subscription(struct mender *mender, struct fact *fact);
void adopt_cursors(struct mender *mender);
void mend_named_in_topic(struct mender *mender, struct fact *fact);
void mend_layout(struct mender *mender, struct fact *fact);
void mend_offload(struct mender *mender, struct fact *fact);
void mend_transaction(struct mender *mender, struct fact *fact);
void mend_claim(struct mender *mender, struct fact *fact);
void mend_span(struct mender *mender, struct fact *fact);

/* spans.c: makes anew the lost records of open and aborted transactions' entries */
void rebuild_spans(struct mender *mender);

/* schemas.c */
void schemas_mend(struct survey *survey);
