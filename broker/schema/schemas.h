/* The schema registry: a history of versions for each topic name. Partitions share their topic's,
 * and so do a persistent and a non-persistent topic of one name, because the admin API does not
 * tell them apart. A history may come before its topic, and goes with it or with its namespace.
 * Each change is durable at store_barrier(), and an operation that fails changes nothing. */
#pragma once

#include "broker/registry/registry.h"
#include "broker/schema/definition.h"

#define NO_SCHEMA_VERSION (-1)

struct schemas;

/* A version owns its definition's data and properties. */
struct schema_version {
    int64_t id; /* of its record */
    int64_t number, created_ms;
    struct definition definition;

    VEC(int64_t) part_ids;
    struct sha256_text identity; /* empty until it is first needed */
};

struct schema_history {
    char *name;                            /* tenant/namespace/topic */
    VEC(struct schema_version *) versions; /* since the last deletion, the oldest first */
    int64_t bytes, next_number;
    int64_t deletion_id; /* of the record that marks that deletion, or 0 */
    struct map checks;   /* what schemas_prepare() has found */
};

/* Loads every version, and parses none. `*opened` needs closing even after a failure. */
enum err schemas_open(struct registry *registry, struct schemas **opened, struct error *error);

/* `schemas` may be NULL. */
void schemas_close(struct schemas *schemas);

/* Below, `topic` is a topic's base name, and its namespace exists. */

/* Returns a topic's history, which is empty if it has no schema and lasts until the next change. */
const struct schema_history *schemas_history(const struct schemas *schemas, const char *topic);

/* The names of all histories, sorted. */
json_t *schemas_names(const struct schemas *schemas);

/* The strategy of the topic or, before there is one, of its namespace. */
enum schema_strategy schemas_strategy(const struct namespace *namespace, const char *topic);

enum schema_question {
    SCHEMA_TO_FIND,
    SCHEMA_TO_CHECK,
    SCHEMA_TO_REGISTER,
    SCHEMA_TO_CONSUME,
};

/* A question about a long history may need every version parsed. This does that part ahead, for as
 * long as the turn has time, and remembers it. After false, call it again in a later turn. */
bool schemas_prepare(struct schemas *schemas, const char *topic,
                     const struct definition *definition, enum schema_strategy strategy,
                     enum schema_question question);

/* Yields the version that equals `definition`, which is added if there is none and it suits the
 * strategy. Without `may_add`, only one that is there will do. */
enum err schemas_register(struct schemas *schemas, const char *topic,
                          const struct definition *definition, enum schema_strategy strategy,
                          bool may_add, int64_t *number, struct error *error);

/* The version that a producer writes under a topic's policies, or NO_SCHEMA_VERSION for one that
 * has no `definition`. */
enum err schemas_admit_writer(struct schemas *schemas, const char *topic,
                              const struct policies *policies, const struct definition *definition,
                              int64_t *number, struct error *error);

/* Drops every version. The deletion takes a number of its own, and numbering goes on after it. */
enum err schemas_delete(struct schemas *schemas, const char *topic, int64_t *number,
                        struct error *error);

/* Forgets the history, so that numbering starts again. */
void schemas_erase(struct schemas *schemas, const char *topic);

/* Questions about one history; see history.c. */

/* These return NULL if the history has no such version. */
const struct schema_version *history_version(const struct schema_history *history, int64_t number);
const struct schema_version *history_latest(const struct schema_history *history);

/* Validates `definition`, and yields the version that equals it, or NO_SCHEMA_VERSION. */
enum err history_find(const struct schema_history *history, const struct definition *definition,
                      int64_t *number, struct error *error);

/* Whether `definition` could be added as the next version. */
enum err history_check(const struct schema_history *history, const struct definition *definition,
                       enum schema_strategy strategy, struct error *error);

/* Whether a consumer may read the topic with `definition`. */
enum err history_check_consumer(const struct schema_history *history,
                                const struct definition *definition, enum schema_strategy strategy,
                                struct error *error);
