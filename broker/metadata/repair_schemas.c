/* Messages name their schema by its version, and a history has no gaps. So when one version is
 * lost, those before it count as deleted, and the later ones keep their numbers. */
#include "broker/metadata/internal.h"

#include "base/bytes.h"

#define ID_WIDTH 8

struct version {
    struct repair_record *record;
    VEC(char) content;
};

struct history {
    VEC(struct version *) versions; /* by ascending id */
};

struct schemas {
    struct repair *repair;
    struct map histories, versions; /* by name, and by id */
};

static void add_version(struct schemas *schemas, struct repair_record *record)
{
    struct history *history = map_get(&schemas->histories, record->name);
    if (!history)
        map_put(&schemas->histories, record->name, history = NEW(struct history));
    struct version *version = NEW(struct version);
    version->record = record;
    vec_push(&history->versions, version);
    map_put_id(&schemas->versions, record->id, version);
}

static struct version *owner_of(const struct schemas *schemas, const struct inspected_record *part)
{
    return part->kind == RECORD_SCHEMA_PART && part->value.size > ID_WIDTH
               ? map_get_id(&schemas->versions, bytes_peek(part->value.data, ID_WIDTH))
               : NULL;
}

/* A version's properties follow its data, and parse only if no part is missing. */
static bool is_whole(const struct version *version)
{
    int64_t data_size = json_int_at(version->record->json, "size");
    int64_t size = (int64_t)version->content.count - data_size;
    json_auto_t *properties =
        size > 0 ? json_loadb(version->content.items + data_size, size, 0, NULL) : NULL;
    return properties != NULL;
}

static void repair_history(struct schemas *schemas, const struct history *history)
{
    const struct repair_record *oldest = history->versions.items[0]->record;
    size_t kept_from = 0;
    int64_t next = 0, last_lost = -1;
    for (size_t i = 0; i < history->versions.count; i++) {
        const json_t *json = history->versions.items[i]->record->json;
        int64_t number = json_int_at(json, "version");
        bool deletion = json_is_true(json_object_get(json, "deleted"));
        bool broken = deletion ? i > 0 : !is_whole(history->versions.items[i]);
        if (broken || (!deletion && number != next)) {
            kept_from = i + broken;
            last_lost = number - !broken;
        }
        next = number + 1;
    }
    if (kept_from == 0 && last_lost < 0)
        return;
    inspection_report(schemas->repair->inspection, "Lost the schema of %s up to version %" PRId64,
                      oldest->name, last_lost);
    for (size_t i = 0; i < kept_from; i++)
        history->versions.items[i]->record->dropped = true;

    /* The deletion needs an id below those of the versions that stay. Other kinds may share it. */
    int64_t id = oldest->id;
    while (kept_from == 0 && map_get_id(&schemas->versions, id))
        id--;
    repair_rebuild(schemas->repair, RECORD_SCHEMA, id,
                   json_pack("{ss sI sb}", "name", oldest->name, "version", (json_int_t)last_lost,
                             "deleted", true));
}

static void history_free(void *memory)
{
    struct history *history = memory;
    vec_each(version, &history->versions) {
        vec_free(&(*version)->content);
        free(*version);
    }
    vec_free(&history->versions);
    free(history);
}

void repair_schemas(struct repair *repair)
{
    struct schemas schemas = {.repair = repair};
    vec_each(record, &repair->records)
        if ((*record)->kind == RECORD_SCHEMA)
            add_version(&schemas, *record);
    vec_each(stored, &repair->inspection->records) {
        struct version *owner = owner_of(&schemas, stored);
        if (owner)
            vec_append(&owner->content, stored->value.data + ID_WIDTH,
                       stored->value.size - ID_WIDTH);
    }
    map_each(struct history, history, &schemas.histories)
        repair_history(&schemas, history);
    vec_each(stored, &repair->inspection->records) {
        if (stored->kind != RECORD_SCHEMA_PART || !stored->value.data)
            continue;
        const struct version *owner = owner_of(&schemas, stored);
        if (!owner)
            inspection_report(repair->inspection, "Schema part %" PRId64 " belongs to no version",
                              stored->id);
        if (!owner || owner->record->dropped)
            stored->value = (struct slice){0};
    }
    map_clear(&schemas.versions, NULL);
    map_clear(&schemas.histories, history_free);
}
