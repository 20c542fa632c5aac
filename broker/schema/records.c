/* Schemas in the store. A version is a RECORD_SCHEMA that describes it, and then its content (the
 * data, followed by the properties as JSON) in RECORD_SCHEMA_PARTs, each after the version's id. */
#include "broker/schema/internal.h"

#include "base/bytes.h"

#define ID_WIDTH 8
#define PART_BYTES 4000 /* so that a part needs no more than one of LMDB's pages */

void version_save(struct store *store, const char *name, struct schema_version *version)
{
    const struct definition *definition = &version->definition;
    size_t size = definition_size(definition);
    SCRATCH_TEXT(content) = allocate(size);
    char *properties = mempcpy(content, definition->data.data, definition->data.size);
    json_dumpb(definition->properties, properties, size - definition->data.size, JSON_COMPACT);

    version->id = store_new_id(store);
    record_save(store, RECORD_SCHEMA, version->id,
                json_pack("{ss sI si sI sI}", "name", name, "version", (json_int_t)version->number,
                          "type", definition->type, "timestamp", (json_int_t)version->created_ms,
                          "size", (json_int_t)definition->data.size));
    for (size_t from = 0; from < size; from += PART_BYTES) {
        uint8_t part[ID_WIDTH + PART_BYTES], *at = part;
        bytes_put(&at, version->id, ID_WIDTH);
        at = mempcpy(at, content + from, min(size - from, PART_BYTES));
        vec_push(&version->part_ids, store_new_id(store));
        store_put_record(store, RECORD_SCHEMA_PART, *vec_last(&version->part_ids),
                         slice_of(part, at - part));
    }
}

void version_delete(struct store *store, const struct schema_version *version)
{
    store_delete_record(store, RECORD_SCHEMA, version->id);
    vec_each(id, &version->part_ids)
        store_delete_record(store, RECORD_SCHEMA_PART, *id);
}

void version_free(void *memory)
{
    struct schema_version *version = memory;
    slice_release(version->definition.data);
    json_decref(version->definition.properties);
    vec_free(&version->part_ids);
    free(version);
}

void deletion_save(struct store *store, struct schema_history *history)
{
    if (!history->deletion_id)
        history->deletion_id = store_new_id(store);
    record_save(store, RECORD_SCHEMA, history->deletion_id,
                json_pack("{ss sI sb}", "name", history->name, "version",
                          (json_int_t)history->next_number - 1, "deleted", true));
}

/* Loading. Ids ascend, so a deletion comes before the versions that follow it, and those and their
 * parts come in order. */

struct draft {
    struct schema_history *history;
    struct schema_version *version; /* NULL once the history has it */
    size_t data_size;
    VEC(uint8_t) content;
};

struct loader {
    struct schemas *schemas;
    struct map drafts; /* by id */
};

static bool load_record(void *context, int64_t id, const char *name, json_t *record)
{
    struct loader *loader = context;
    struct schema_history *history = history_obtain(loader->schemas, name);
    int64_t number = json_int_at(record, "version");
    if (json_is_true(json_object_get(record, "deleted"))) {
        history->deletion_id = id;
        history->next_number = number + 1;
        return true;
    }
    struct draft *draft = allocate(sizeof(*draft));
    *draft = (struct draft){history, NEW(struct schema_version),
                            .data_size = json_int_at(record, "size")};
    *draft->version = (struct schema_version){id, number, json_int_at(record, "timestamp"),
                                              .definition.type = json_int_at(record, "type"),
                                              .definition.may_be_jackson = true};
    map_put_id(&loader->drafts, id, draft);
    return true;
}

static enum err load_part(void *context, int64_t id, struct slice value, struct error *error)
{
    struct loader *loader = context;
    struct draft *draft = value.size > ID_WIDTH
                              ? map_get_id(&loader->drafts, bytes_peek(value.data, ID_WIDTH))
                              : NULL;
    if (!draft)
        return error_set(error, ERR_STORAGE, "Schema part %" PRId64 " fits nowhere", id);
    vec_append(&draft->content, value.data + ID_WIDTH, value.size - ID_WIDTH);
    vec_push(&draft->version->part_ids, id);
    return OK;
}

static enum err finish(struct draft *draft, struct error *error)
{
    struct definition *definition = &draft->version->definition;
    if (draft->content.count > draft->data_size)
        definition->properties = json_loadb((char *)draft->content.items + draft->data_size,
                                            draft->content.count - draft->data_size, 0, NULL);
    if (!definition->properties || draft->version->number != draft->history->next_number)
        return error_set(error, ERR_STORAGE, "Version %" PRId64 " of the schema of %s is damaged",
                         draft->version->number, draft->history->name);
    definition->data = slice_keep(slice_of(draft->content.items, draft->data_size));
    history_append(draft->history, draft->version);
    draft->version = NULL;
    vec_free(&draft->content);
    return OK;
}

static void draft_free(void *memory)
{
    struct draft *draft = memory;
    if (draft->version)
        version_free(draft->version);
    vec_free(&draft->content);
    free(draft);
}

static enum err load(struct loader *loader, struct error *error)
{
    struct store *store = loader->schemas->store;
    TRY(records_load(store, RECORD_SCHEMA, load_record, loader, error));
    TRY(store_each_record(store, RECORD_SCHEMA_PART, load_part, loader, error));
    map_each(struct draft, draft, &loader->drafts)
        TRY(finish(draft, error));
    return OK;
}

enum err schemas_load(struct schemas *schemas, struct error *error)
{
    struct loader loader = {.schemas = schemas};
    enum err err = load(&loader, error);
    map_clear(&loader.drafts, draft_free);
    return err;
}
