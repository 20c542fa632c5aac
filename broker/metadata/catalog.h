/* Named JSON documents of one kind, each a record of its own. A document that belongs to something
 * is named after it, as in "cluster/domain". */
#pragma once

#include "broker/metadata/records.h"

#define MOST_DOCUMENTS 4096

/* A zeroed catalog may be closed. */
struct catalog {
    struct store *store;
    enum record_kind kind;
    const char *noun; /* for errors */
    struct map documents;
};

enum err catalog_open(struct catalog *catalog, struct store *store, enum record_kind kind,
                      const char *noun, struct error *error);
void catalog_close(struct catalog *catalog);

/* Returns the document, borrowed, or NULL. */
json_t *catalog_get(const struct catalog *catalog, const char *name);

/* Adds or replaces a document. Takes the reference to `value`, even on failure. */
enum err catalog_put(struct catalog *catalog, const char *name, json_t *value, struct error *error);

/* Removes a document, and returns false if there was none. */
bool catalog_remove(struct catalog *catalog, const char *name);

/* Returns the documents of `owner`, keyed by the rest of their names. A NULL owner has them all. */
json_t *catalog_list(const struct catalog *catalog, const char *owner);
void catalog_remove_all(struct catalog *catalog, const char *owner);
