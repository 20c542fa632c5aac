/* Messages name their schema by its version, and a history has no gaps. So when one version is
 * lost, those before it count as deleted, and the later ones keep their numbers. */
#include "broker/metadata/internal.h"

#include "base/bytes.h"

#define ID_WIDTH 8

struct version {
    size_t place; /* among the inspection's records */
    int64_t id, number, data_size;
    bool deletion, dropped;
    VEC(char) content;
};

struct history {
    char *name;
    VEC(struct version *) versions; /* by ascending id */
};

struct schemas {
    struct inspection *inspection;
    struct map histories, versions;
};

static void read_version(struct schemas *schemas, const struct inspected_record *stored)
{
    json_t *json = json_loadb((const char *)stored->value.data, stored->value.size, 0, NULL);
    const char *name = json_text_at(json, "name");
    struct history *history = map_get(&schemas->histories, name);
    if (!history) {
        history = NEW(struct history);
        history->name = text_copy(name);
        map_put(&schemas->histories, name, history);
    }
    struct version *version = allocate(sizeof(*version));
    *version = (struct version){stored - schemas->inspection->records.items, stored->id,
                                json_int_at(json, "version"), json_int_at(json, "size"),
                                .deletion = json_is_true(json_object_get(json, "deleted"))};
    vec_push(&history->versions, version);
    map_put_id(&schemas->versions, stored->id, version);
    json_decref(json);
}

static struct version *owner_of(const struct schemas *schemas, const struct inspected_record *part)
{
    return part->value.size > ID_WIDTH
               ? map_get_id(&schemas->versions, bytes_peek(part->value.data, ID_WIDTH))
               : NULL;
}

/* Its properties follow its data, and parse only if no part is missing. */
static bool is_whole(const struct version *version)
{
    int64_t size = (int64_t)version->content.count - version->data_size;
    json_t *properties =
        size > 0 ? json_loadb(version->content.items + version->data_size, size, 0, NULL) : NULL;
    json_decref(properties);
    return properties != NULL;
}

/* Its id must be below those of the versions that stay. Ids of other kinds are no blocker. */
static void add_deletion(struct schemas *schemas, const struct history *history, int64_t number,
                         int64_t below)
{
    int64_t id = below - 1;
    for (const struct version *taken;
         (taken = map_get_id(&schemas->versions, id)) && taken != history->versions.items[0];)
        id--;
    json_t *json = json_pack("{ss sI sb}", "name", history->name, "version", (json_int_t)number,
                             "deleted", true);
    char *text = json_to_text(json);
    inspection_add_record(schemas->inspection, RECORD_SCHEMA, id, slice_of(text, strlen(text)));
    free(text);
    json_decref(json);
}

static void repair_history(struct schemas *schemas, const struct history *history)
{
    size_t kept_from = 0;
    int64_t next = 0, last_lost = -1;
    for (size_t i = 0; i < history->versions.count; i++) {
        const struct version *version = history->versions.items[i];
        bool broken = version->deletion ? i > 0 : !is_whole(version);
        if (broken || (!version->deletion && version->number != next)) {
            kept_from = i + broken;
            last_lost = version->number - !broken;
        }
        next = version->number + 1;
    }
    if (kept_from == 0 && last_lost < 0)
        return;
    inspection_report(schemas->inspection, "Lost the schema of %s up to version %" PRId64,
                      history->name, last_lost);
    for (size_t i = 0; i < kept_from; i++) {
        history->versions.items[i]->dropped = true;
        schemas->inspection->records.items[history->versions.items[i]->place].value =
            (struct slice){0};
    }
    add_deletion(schemas, history, last_lost, history->versions.items[0]->id + (kept_from > 0));
}

static void history_free(void *memory)
{
    struct history *history = memory;
    vec_each(version, &history->versions) {
        vec_free(&(*version)->content);
        free(*version);
    }
    vec_free(&history->versions);
    free(history->name);
    free(history);
}

void repair_schemas(struct inspection *inspection)
{
    struct schemas schemas = {.inspection = inspection};
    vec_each(stored, &inspection->records) {
        if (stored->kind == RECORD_SCHEMA && stored->value.data)
            read_version(&schemas, stored);
        struct version *owner =
            stored->kind == RECORD_SCHEMA_PART ? owner_of(&schemas, stored) : NULL;
        if (owner)
            vec_append(&owner->content, stored->value.data + ID_WIDTH,
                       stored->value.size - ID_WIDTH);
    }
    map_each(struct history, history, &schemas.histories)
        repair_history(&schemas, history);
    vec_each(stored, &inspection->records) {
        if (stored->kind != RECORD_SCHEMA_PART || !stored->value.data)
            continue;
        const struct version *owner = owner_of(&schemas, stored);
        if (!owner)
            inspection_report(inspection, "Schema part %" PRId64 " belongs to no version",
                              stored->id);
        if (!owner || owner->dropped)
            stored->value = (struct slice){0};
    }
    map_clear(&schemas.versions, NULL);
    map_clear(&schemas.histories, history_free);
}
