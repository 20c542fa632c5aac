#include "broker/metadata/catalog.h"

#include "proto/topic_name.h"

struct document {
    int64_t id;
    char *name;
    json_t *value;
};

static struct document *document_new(struct catalog *catalog, int64_t id, const char *name)
{
    struct document *document = allocate(sizeof(*document));
    *document = (struct document){.id = id, .name = text_copy(name)};
    map_put(&catalog->documents, name, document);
    return document;
}

static void document_free(void *memory)
{
    struct document *document = memory;
    json_decref(document->value);
    free(document->name);
    free(document);
}

static bool document_load(void *catalog, int64_t id, const char *name, json_t *record)
{
    json_t *value = json_object_get(record, "value");
    if (value)
        document_new(catalog, id, name)->value = json_incref(value);
    return value != NULL;
}

enum err catalog_open(struct catalog *catalog, struct store *store, enum record_kind kind,
                      const char *noun, struct error *error)
{
    *catalog = (struct catalog){.store = store, .kind = kind, .noun = noun};
    return records_load(store, kind, document_load, catalog, error);
}

void catalog_close(struct catalog *catalog)
{
    map_clear(&catalog->documents, document_free);
}

json_t *catalog_get(const struct catalog *catalog, const char *name)
{
    const struct document *document = map_get(&catalog->documents, name);
    return document ? document->value : NULL;
}

static enum err admit(const struct catalog *catalog, const char *name, const json_t *value,
                      struct error *error)
{
    TRY(name_check_text(catalog->noun, name, error));
    if (!catalog_get(catalog, name) && map_count(&catalog->documents) >= MOST_DOCUMENTS)
        return error_set(error, ERR_INVALID, "%s limit reached: the broker keeps at most %d",
                         catalog->noun, MOST_DOCUMENTS);
    /* Settings are few, and one of them may make room or shut somebody out. */
    enum disk_use use = catalog->kind == RECORD_SETTING ? DISK_FOR_CLEARING : DISK_FOR_NEW;
    return record_admit(catalog->store, use, catalog->noun, value, error);
}

enum err catalog_put(struct catalog *catalog, const char *name, json_t *value, struct error *error)
{
    if (admit(catalog, name, value, error) != OK) {
        json_decref(value);
        return error->code;
    }
    struct document *document = map_get(&catalog->documents, name);
    if (!document)
        document = document_new(catalog, store_new_id(catalog->store), name);
    json_decref(document->value);
    document->value = value;
    record_save(catalog->store, catalog->kind, document->id,
                json_pack("{ss sO}", "name", name, "value", value));
    return OK;
}

bool catalog_remove(struct catalog *catalog, const char *name)
{
    struct document *document = map_remove(&catalog->documents, name);
    if (!document)
        return false;
    store_delete_record(catalog->store, catalog->kind, document->id);
    document_free(document);
    return true;
}

/* The document's name without that of `owner`, or NULL if it belongs to another. */
static const char *local_name(const struct document *document, const char *owner)
{
    if (!owner)
        return document->name;
    const char *rest = text_after(document->name, owner);
    return rest && *rest == '/' ? rest + 1 : NULL;
}

json_t *catalog_list(const struct catalog *catalog, const char *owner)
{
    json_t *values = json_object();
    map_each(struct document, document, &catalog->documents)
        if (local_name(document, owner))
            json_object_set(values, local_name(document, owner), document->value);
    return values;
}

void catalog_remove_all(struct catalog *catalog, const char *owner)
{
    map_each(struct document, document, &catalog->documents)
        if (local_name(document, owner))
            catalog_remove(catalog, document->name);
}
