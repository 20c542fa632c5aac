#include "broker/metadata/fences.h"

#include "base/text.h"
#include "proto/topic_name.h"
#include "storage/losses.h"
#include "storage/managed_ledger.h"

/* The store names an owner or gives its id. The records that are left say whose such an id is. */
struct survey {
    struct fences *fences;
    struct map claims;   /* a topic's or a schema's name, by the id of something that it has */
    struct map packages; /* by id. A package needs no fence, since it can tell its own damage */
    struct arena arena;
    enum record_kind kind; /* that is being read */
};

static void claim(struct survey *survey, int64_t id, const char *name)
{
    if (id != 0 && name && !map_get_id(&survey->claims, id))
        map_put_id(&survey->claims, id, arena_copy(&survey->arena, name));
}

static bool claim_for_name(void *survey, int64_t id, const char *name, json_t *record)
{
    claim(survey, id, name);
    claim(survey, json_int_at(json_object_get(record, "compacted"), "ledger"), name);
    claim(survey, json_int_at(record, "compacting"), name);
    return true;
}

static bool claim_cursor(void *context, int64_t id, UNUSED const char *name, json_t *record)
{
    struct survey *survey = context;
    claim(survey, id, map_get_id(&survey->claims, json_int_at(record, "topic")));
    return true;
}

static bool note_package(void *context, int64_t id, UNUSED const char *name, UNUSED json_t *record)
{
    struct survey *survey = context;
    map_put_id(&survey->packages, id, survey);
    return true;
}

/* NULL if no record claims the owner. */
static const char *name_of(struct survey *survey, struct owner owner)
{
    if (owner.name.size == 0)
        return map_get_id(&survey->claims, owner.id);
    SCRATCH_TEXT(quoted) = text_format("\"%.*s\"", (int)owner.name.size, owner.name.data);
    json_auto_t *name = json_loads(quoted, JSON_DECODE_ANY, NULL);
    return arena_copy(&survey->arena, json_string_value(name));
}

/* A schema has the name of its topic without the domain. */
static bool is_of_schema(const char *name, const struct topic_name *parsed)
{
    return !text_equal(name, parsed->full);
}

static void count_partition(struct fence *fence, const struct topic_name *parsed)
{
    if (!parsed->scalable)
        fence->partitions = max(fence->partitions, parsed->partition + 1);
}

static enum err add_loss(struct survey *survey, struct owner owner, struct error *error)
{
    struct fences *fences = survey->fences;
    const char *name = name_of(survey, owner);
    struct fence *fence = &fences->strays;
    if (name) {
        struct topic_name parsed;
        if (topic_name_parse(name, &survey->arena, &parsed, error) != OK)
            return error_prefix(error, "A damaged topic cannot be set aside");
        fence = map_get(&fences->by_name, parsed.base);
        if (!fence) {
            map_put(&fences->by_name, parsed.base, fence = NEW(struct fence));
            fence->name = text_copy(parsed.base);
        }
        fence->has_schema |= is_of_schema(name, &parsed);
        count_partition(fence, &parsed);
    }
    vec_push(&fence->owners, owner.id);
    return OK;
}

/* NULL for an owner that goes on running. */
static struct fence *fence_around(struct survey *survey, struct owner owner)
{
    const char *name = name_of(survey, owner);
    struct topic_name parsed;
    struct error error;
    if (!name)
        return owner.id == OWNER_BROKER ? NULL : &survey->fences->strays;
    if (topic_name_parse(name, &survey->arena, &parsed, &error) != OK)
        return NULL;
    struct fence *fence = map_get(&survey->fences->by_name, parsed.base);
    if (!fence || (is_of_schema(name, &parsed) && !fence->has_schema))
        return NULL;
    count_partition(fence, &parsed);
    return fence;
}

static json_int_t number_in(struct slice value, const char *field)
{
    json_auto_t *record = json_loadb((const char *)value.data, value.size, 0, NULL);
    return json_int_at(record, field);
}

static void note_transaction(struct fences *fences, int64_t txn)
{
    if (!map_get_id(&fences->transactions, txn))
        map_put_id(&fences->transactions, txn, fences);
}

static enum err enclose_record(void *context, int64_t id, struct slice value,
                               UNUSED struct error *error)
{
    struct survey *survey = context;
    struct fence *fence =
        fence_around(survey, owner_of((struct key){TABLE_RECORDS, survey->kind, id}, value));
    if (!fence)
        return OK;
    store_hide_record(survey->fences->store, survey->kind, id);
    /* The record of an object outlives its topic, so that a later start removes the object. */
    if (survey->kind != RECORD_OFFLOAD)
        vec_push(&fence->records, (struct fenced_record){survey->kind, id});
    if (survey->kind == RECORD_SUBSCRIPTION)
        vec_push(&fence->owners, id);
    if (survey->kind == RECORD_FAMILY)
        fence->partitions = max(fence->partitions, number_in(value, "partitions"));
    if (survey->kind == RECORD_TRANSACTION_SPAN || survey->kind == RECORD_TRANSACTION_ACKS)
        note_transaction(survey->fences, number_in(value, "txn"));
    return OK;
}

static enum err enclose(struct survey *survey, struct error *error)
{
    static const enum record_kind kinds[] = {
#define X(kind, ...) RECORD_##kind,
        RECORD_KINDS(X)
#undef X
    };
    struct store *store = survey->fences->store;
    TRY(records_load(store, RECORD_TOPIC, claim_for_name, survey, error));
    TRY(records_load(store, RECORD_SCHEMA, claim_for_name, survey, error));
    TRY(records_load(store, RECORD_SUBSCRIPTION, claim_cursor, survey, error));
    TRY(records_load(store, RECORD_PACKAGE, note_package, survey, error));
    map_each(struct owner, owner, store_losses(store))
        if (!map_get_id(&survey->packages, owner->id))
            TRY(add_loss(survey, *owner, error));
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        survey->kind = kinds[i];
        TRY(store_each_record(store, kinds[i], enclose_record, survey, error));
    }
    map_each(struct managed_ledger, ml, store_managed_ledgers(store)) {
        struct fence *fence = fence_around(survey, (struct owner){.id = managed_ledger_id(ml)});
        if (fence && !map_get_id(&survey->packages, managed_ledger_id(ml)))
            vec_push(&fence->owners, managed_ledger_id(ml));
    }
    return OK;
}

static void forget_contents(struct fence *fence)
{
    vec_free(&fence->records);
    vec_free(&fence->owners);
}

static void erase_contents(struct store *store, struct fence *fence)
{
    vec_each(record, &fence->records)
        store_delete_record(store, record->kind, record->id);
    vec_each(id, &fence->owners)
        store_erase_owner(store, *id);
    forget_contents(fence);
}

/* While no topic lacks a record, whatever no record claims is left over from a deletion. */
static void erase_strays_if_alone(struct fences *fences)
{
    if (map_is_empty(&fences->by_name))
        erase_contents(fences->store, &fences->strays);
}

enum err fences_open(struct fences *fences, struct store *store, struct error *error)
{
    *fences = (struct fences){.store = store};
    if (map_is_empty(store_losses(store)))
        return OK;
    struct survey survey = {.fences = fences};
    enum err err = enclose(&survey, error);
    map_clear(&survey.claims, NULL);
    map_clear(&survey.packages, NULL);
    arena_free(&survey.arena);
    if (!err)
        erase_strays_if_alone(fences);
    return err;
}

static void fence_free(void *memory)
{
    struct fence *fence = memory;
    forget_contents(fence);
    free(fence->name);
    free(fence);
}

void fences_close(struct fences *fences)
{
    map_clear(&fences->by_name, fence_free);
    forget_contents(&fences->strays);
    map_clear(&fences->transactions, NULL);
}

void fence_erase(struct fences *fences, struct fence *fence)
{
    erase_contents(fences->store, fence);
    fence_free(map_remove(&fences->by_name, fence->name));
    erase_strays_if_alone(fences);
}

enum err fence_refuse(const struct fence *fence, struct error *error)
{
    return error_set(error, ERR_DAMAGED,
                     "%.600s is set aside, because damage to geminga.mdb has taken records of %s. "
                     "Delete the topic, or stop the broker and then restore a backup or keep what "
                     "is sound with `geminga store salvage`",
                     fence->name, fence->has_schema ? "its schema" : "it");
}
