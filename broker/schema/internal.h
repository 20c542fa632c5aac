/* Shared by the files of broker/schema. */
#pragma once

#include "broker/schema/schemas.h"

struct schemas {
    struct registry *registry;
    struct store *store;
    struct map histories; /* by name */
    struct registry_observer observer;
};

/* Finds the history of this name, or starts an empty one. */
struct schema_history *history_obtain(struct schemas *schemas, const char *name);

/* Appends a version, whose number must be the next, and takes it over. */
void history_append(struct schema_history *history, struct schema_version *version);

/* Hashes `text`, and frees it. */
static inline struct sha256_text digest_of(char *text)
{
    struct sha256_text digest = sha256_hex(text, strlen(text));
    free(text);
    return digest;
}

/* history.c */
bool history_prepare(struct schema_history *history, const struct definition *definition,
                     enum schema_strategy strategy, enum schema_question question, struct env *env);

/* records.c */

enum err schemas_load(struct schemas *schemas, struct error *error);

/* Saves a version, and gives it the ids of its record and of its parts. */
void version_save(struct store *store, const char *name, struct schema_version *version);
void version_delete(struct store *store, const struct schema_version *version);
void version_free(void *memory);

/* Marks the history's last number as that of a deletion. */
void deletion_save(struct store *store, struct schema_history *history);
