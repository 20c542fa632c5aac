#include "broker/metadata/repair.h"

#include "broker/metadata/internal.h"

#define NAMED_KEY "%" PRId64 " %" PRId64 " %s" /* a kind, a topic and a name */

static void repair_nothing(UNUSED struct repair *repair, UNUSED struct repair_record *record)
{
}

/* A catalog's document needs only a value, and a name of its own. */
static void repair_document(struct repair *repair, struct repair_record *record)
{
    if (json_object_get(record->json, "value"))
        repair_enrol(repair, record);
    else
        repair_drop(repair, record, "it has no value");
}

static const struct kind {
    enum record_kind number;
    const char *noun;
    repair_fn *repair;
    repair_pass_fn *afterwards;
} kinds[] = {
#define X(kind, ...) {__VA_ARGS__},
    RECORD_KINDS(X)
#undef X
};

static const char *noun_of(int64_t number)
{
    for (const struct kind *kind = kinds; kind < kinds + LENGTH(kinds); kind++)
        if (kind->number == number)
            return kind->noun;
    return NULL;
}

static struct repair_record *repair_record_add(struct repair *repair, int64_t kind, int64_t id,
                                               json_t *json)
{
    struct repair_record *record = allocate(sizeof(*record));
    *record = (struct repair_record){kind, id, json_text_at(json, "name"), json, .place = SIZE_MAX};
    vec_push(&repair->records, record);
    return record;
}

struct repair_record *repair_rebuild(struct repair *repair, int64_t kind, int64_t id, json_t *json)
{
    struct repair_record *record =
        repair_record_add(repair, kind, id ? id : inspection_new_id(repair->inspection), json);
    record->rebuilt = record->changed = true;
    return record;
}

static void read_records(struct repair *repair)
{
    struct inspection *inspection = repair->inspection;
    vec_each(stored, &inspection->records) {
        const char *noun = noun_of(stored->kind);
        if (stored->value.data && (!noun || stored->kind == RECORD_SCHEMA_PART))
            continue;
        json_t *json = stored->value.data ? json_loadb((const char *)stored->value.data,
                                                       stored->value.size, 0, NULL)
                                          : NULL;
        if (json_text_at(json, "name")) {
            repair_record_add(repair, stored->kind, stored->id, json)->place =
                stored - inspection->records.items;
            continue;
        }
        inspection_report(inspection, "Lost record %" PRId64 "/%" PRId64 ", of %s", stored->kind,
                          stored->id, noun ? noun : "an unknown kind");
        stored->value = (struct slice){0};
        json_decref(json);
    }
}

void repair_drop(struct repair *repair, struct repair_record *record, const char *why)
{
    inspection_report(repair->inspection, "Lost record %" PRId64 "/%" PRId64 ", of %s%s%s: %s",
                      record->kind, record->id, noun_of(record->kind), *record->name ? ", " : "",
                      record->name, why);
    record->dropped = true;
}

struct repair_record *repair_find(struct repair *repair, int64_t kind, int64_t topic,
                                  const char *name)
{
    SCRATCH_ARENA(arena);
    return map_get(&repair->named, arena_format(&arena, NAMED_KEY, kind, topic, name));
}

bool repair_enrol(struct repair *repair, struct repair_record *record)
{
    SCRATCH_TEXT(key) =
        text_format(NAMED_KEY, record->kind, json_int_at(record->json, "topic"), record->name);
    if (map_get(&repair->named, key))
        repair_drop(repair, record, "another has that name");
    else
        map_put(&repair->named, key, record);
    return !record->dropped;
}

static void write_back(struct inspection *inspection, const struct repair_record *record)
{
    if (!record->rebuilt && (record->changed || record->dropped))
        inspection->records.items[record->place].value = (struct slice){0};
    if (!record->changed || record->dropped)
        return;
    SCRATCH_TEXT(text) = json_to_text(record->json);
    inspection_add_record(inspection, record->kind, record->id, slice_of(text, strlen(text)));
}

void metadata_repair(struct inspection *inspection)
{
    struct repair repair = {inspection, .clusters = json_array()};
    read_records(&repair);
    size_t count = repair.records.count;
    for (const struct kind *kind = kinds; kind < kinds + LENGTH(kinds); kind++) {
        for (size_t i = 0; i < count; i++)
            if (repair.records.items[i]->kind == kind->number)
                kind->repair(&repair, repair.records.items[i]);
        if (kind->afterwards)
            kind->afterwards(&repair);
    }

    vec_each(record, &repair.records) {
        write_back(inspection, *record);
        json_decref((*record)->json);
        free(*record);
    }
    vec_free(&repair.records);
    map_clear(&repair.named, NULL);
    map_clear(&repair.transactions, NULL);
    json_decref(repair.clusters);
}
