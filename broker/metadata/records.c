#include "broker/metadata/records.h"

#include "base/json_parse.h"

/* A record is one LMDB value, and long values of odd sizes are hard to place. */
#define LARGEST_CONTENT (32 * KIB)

/* A record's other fields, with its managed ledger or cursor, take about this many bytes. */
#define USUAL_FIELDS 128

static int64_t size_of(const json_t *content)
{
    return content ? (int64_t)json_dumpb(content, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) : 0;
}

enum err record_fits(const char *what, const json_t *content, struct error *error)
{
    if (size_of(content) > LARGEST_CONTENT)
        return error_set(error, ERR_TOO_LARGE, "%s may take at most %" PRId64 " bytes as JSON",
                         what, LARGEST_CONTENT);
    return OK;
}

int64_t record_size(const char *name, const json_t *content)
{
    return USUAL_FIELDS + (int64_t)strlen(name) + size_of(content);
}

enum err record_admit(struct store *store, enum disk_use use, const char *what,
                      const json_t *content, struct error *error)
{
    TRY(record_fits(what, content, error));
    return store_admit(store, use, 1, record_size("", content), error);
}

void record_save(struct store *store, enum record_kind kind, int64_t id, json_t *record)
{
    SCRATCH_TEXT(text) = json_to_text(record);
    store_put_record(store, kind, id, slice_of(text, strlen(text)));
    json_decref(record);
}

struct loader {
    bool (*load)(void *context, int64_t id, const char *name, json_t *record);
    void *context;
};

static enum err load_one(void *context, int64_t id, struct slice value, struct error *error)
{
    const struct loader *loader = context;
    json_auto_t *record = json_parse_record((const char *)value.data, value.size);
    const char *name = json_text_at(record, "name");
    if (!name || !loader->load(loader->context, id, name, record))
        return error_set(error, ERR_STORAGE, "This record fits nowhere: %.*s", (int)value.size,
                         value.data);
    return OK;
}

enum err records_load(struct store *store, enum record_kind kind,
                      bool (*load)(void *context, int64_t id, const char *name, json_t *record),
                      void *context, struct error *error)
{
    return store_each_record(store, kind, load_one, &(struct loader){load, context}, error);
}
