#include "broker/metadata/repair.h"

#include "broker/metadata/internal.h"

static const char *const nouns[] = {
    [RECORD_CLUSTER] = "a cluster",
    [RECORD_TENANT] = "a tenant",
    [RECORD_NAMESPACE] = "a namespace",
    [RECORD_FAMILY] = "a topic's partitions and policies",
    [RECORD_TOPIC] = "a topic",
    [RECORD_SUBSCRIPTION] = "a subscription",
    [RECORD_SEQUENCE] = "a producer's last sequence id",
    [RECORD_SCHEMA] = "a schema version",
    [RECORD_SCHEMA_PART] = "part of a schema",
    [RECORD_TRANSACTION] = "an open transaction",
    [RECORD_TRANSACTION_ACKS] = "a transaction's acknowledgement",
    [RECORD_TRANSACTION_SPAN] = "a transaction's messages in a topic",
    [RECORD_GRANTS] = "permissions",
    [RECORD_OFFLOAD] = "an offloaded object",
    [RECORD_OUTCOMES] = "how some transactions have ended",
    [RECORD_CHUNKED] = "a chunked message's progress",
    [RECORD_LAYOUT] = "a filtered batch's numbering",
    [RECORD_FAILURE_DOMAIN] = "a failure domain",
    [RECORD_ISOLATION_POLICY] = "an isolation policy",
    [RECORD_RESOURCE_GROUP] = "a resource group",
    [RECORD_RESOURCE_QUOTA] = "a resource quota",
    [RECORD_BOOKIE] = "a bookie",
    [RECORD_SETTING] = "a dynamic setting",
};

static const char *noun_of(int64_t kind)
{
    return kind > 0 && kind < (int64_t)LENGTH(nouns) ? nouns[kind] : NULL;
}

static struct repair_record *repair_record_add(struct repair *repair, int64_t kind, int64_t id,
                                               json_t *json)
{
    struct repair_record *record = allocate(sizeof(*record));
    *record = (struct repair_record){kind, id, json_text_at(json, "name"), json, .place = SIZE_MAX};
    vec_push(&repair->records, record);
    return record;
}

struct repair_record *repair_record_rebuild(struct repair *repair, int64_t kind, int64_t id,
                                            json_t *json)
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

void repair_record_drop(struct repair *repair, struct repair_record *record, const char *why)
{
    inspection_report(repair->inspection, "Lost record %" PRId64 "/%" PRId64 ", of %s%s%s: %s",
                      record->kind, record->id, noun_of(record->kind), *record->name ? ", " : "",
                      record->name, why);
    record->dropped = true;
}

bool repair_record_enrol(struct repair *repair, struct map *names, struct repair_record *record)
{
    if (map_get(names, record->name))
        repair_record_drop(repair, record, "another has that name");
    else
        map_put(names, record->name, record);
    return !record->dropped;
}

/* In an order in which each needs only those before it. */
static const struct {
    enum record_kind kind;
    void (*repair_all)(struct repair *repair, struct repair_record *record);
    void (*afterwards)(struct repair *repair);
} steps[] = {
    {RECORD_CLUSTER, repair_cluster, NULL},
    {RECORD_TENANT, repair_tenant, NULL},
    {RECORD_NAMESPACE, repair_namespace, NULL},
    {RECORD_FAMILY, repair_family, NULL},
    {RECORD_GRANTS, repair_grants, NULL},
    {RECORD_TOPIC, repair_topic, adopt_managed_ledgers},
    {RECORD_SUBSCRIPTION, repair_subscription, adopt_cursors},
    {RECORD_SEQUENCE, repair_named_in_topic, NULL},
    {RECORD_CHUNKED, repair_named_in_topic, NULL},
    {RECORD_LAYOUT, repair_layout, NULL},
    {RECORD_OFFLOAD, repair_offload, NULL},
    {RECORD_TRANSACTION, repair_transaction, NULL},
    {RECORD_TRANSACTION_ACKS, repair_pending_ack, NULL},
    {RECORD_TRANSACTION_SPAN, repair_span, rebuild_spans},
};

static void write_back(struct inspection *inspection, const struct repair_record *record)
{
    if (!record->rebuilt && (record->changed || record->dropped))
        inspection->records.items[record->place].value = (struct slice){0};
    if (!record->changed || record->dropped)
        return;
    char *text = json_to_text(record->json);
    inspection_add_record(inspection, record->kind, record->id, slice_of(text, strlen(text)));
    free(text);
}

void metadata_repair(struct inspection *inspection)
{
    struct repair repair = {inspection, .clusters = json_array(), .in_topics = json_object()};
    read_records(&repair);
    size_t count = repair.records.count;
    for (size_t step = 0; step < LENGTH(steps); step++) {
        for (size_t i = 0; i < count; i++)
            if (repair.records.items[i]->kind == steps[step].kind)
                steps[step].repair_all(&repair, repair.records.items[i]);
        if (steps[step].afterwards)
            steps[step].afterwards(&repair);
    }
    repair_schemas(inspection);

    vec_each(record, &repair.records) {
        write_back(inspection, *record);
        json_decref((*record)->json);
        free(*record);
    }
    vec_free(&repair.records);
    struct map *maps[] = {&repair.tenants, &repair.namespaces, &repair.families, &repair.topics,
                          &repair.transactions};
    for (size_t i = 0; i < LENGTH(maps); i++)
        map_clear(maps[i], NULL);
    json_decref(repair.clusters);
    json_decref(repair.in_topics);
}
