/* What the registry and its records share. */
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

/* Takes the version, whose number must be the next. */
void history_append(struct schema_history *history, struct schema_version *version);

/* history.c */
bool history_prepare(struct schema_history *history, const struct definition *definition,
                     enum schema_strategy strategy, enum schema_question question, struct env *env);

/* records.c */

enum err schemas_load(struct schemas *schemas, struct error *error);

/* Gives the version its record's id and those of its parts. */
void version_save(struct store *store, const char *name, struct schema_version *version);
void version_delete(struct store *store, const struct schema_version *version);
void version_free(void *memory);

/* Marks the history's last number as that of a deletion. */
void deletion_save(struct store *store, struct schema_history *history);
