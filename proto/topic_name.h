/* Pulsar's names: persistent://tenant/namespace/topic-partition-N, and its short forms. A scalable
 * topic is topic://tenant/namespace/topic, and each of its segments adds a range of hashes and an
 * id, as in segment://tenant/namespace/topic/0000-7fff-1. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define LONGEST_NAME 4096

#define PERSISTENT_SCHEME "persistent://"
#define SCALABLE_SCHEME "topic://"
#define SEGMENT_SCHEME "segment://"

/* A range includes both its ends. */
struct hash_range {
    uint16_t first, last;
};

static inline bool hash_range_has(struct hash_range range, uint16_t hash)
{
    return range.first <= hash && hash <= range.last;
}

/* The strings live in the arena that the name was parsed into. */
struct topic_name {
    const char *full;      /* with scheme and partition suffix */
    const char *base;      /* the whole topic, if `full` is a partition or a segment */
    const char *namespace; /* tenant/namespace */
    int partition;         /* -1 unless this names one partition, or is the id of a segment */
    bool persistent, scalable;
    struct hash_range range; /* of a segment */
};

/* Parses the full form, `tenant/namespace/topic`, or a bare topic of public/default. */
enum err topic_name_parse(const char *text, struct arena *arena, struct topic_name *name,
                          struct error *error);

/* Returns the full name of one partition, which the caller frees. */
char *topic_name_of_partition(const char *base, int64_t partition);

/* Returns the full name of one segment, which the caller frees. */
char *topic_name_of_segment(const char *base, struct hash_range range, int64_t id);

/* Returns a full name without its scheme. Topics of different kinds with this path are *namesakes*,
 * and share a schema. */
static inline const char *topic_name_path(const char *full)
{
    return strstr(full, "://") + strlen("://");
}

/* Checks the name of a tenant, a namespace or a cluster. `kind` starts the error. */
enum err name_check(const char *kind, const char *name, struct error *error);

/* Checks a name that may be any text, as a subscription's may. */
enum err name_check_text(const char *kind, const char *name, struct error *error);

/* These take a full name without a partition suffix. Pulsar keeps the first kind for the logs of
 * transactions, and the second includes those of its events. */
bool topic_name_is_transaction_log(const char *base);
bool topic_name_is_internal(const char *base);

/* A system topic has an internal name, or is in pulsar/system. */
bool topic_name_is_system(const char *base);

/* A topic that is created with this property is a shadow of the topic that the property names. */
#define SHADOW_SOURCE "PULSAR.SHADOW_SOURCE"
