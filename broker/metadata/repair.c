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

static struct fact *fact_add(struct mender *mender, int64_t kind, int64_t id, json_t *json)
{
    struct fact *fact = allocate(sizeof(*fact));
    *fact = (struct fact){kind, id, json_text_at(json, "name"), json, .place = SIZE_MAX};
    vec_push(&mender->facts, fact);
    return fact;
}

struct fact *fact_rebuild(struct mender *mender, int64_t kind, int64_t id, json_t *json)
{
    struct fact *fact = fact_add(mender, kind, id ? id : survey_new_id(mender->survey), json);
    fact->rebuilt = fact->changed = true;
    return fact;
}

static void read_facts(struct mender *mender)
{
    struct survey *survey = mender->survey;
    vec_each(record, &survey->records) {
        const char *noun = noun_of(record->kind);
        if (record->value.data && (!noun || record->kind == RECORD_SCHEMA_PART))
            continue;
        json_t *json = record->value.data ? json_loadb((const char *)record->value.data,
                                                       record->value.size, 0, NULL)
                                          : NULL;
        if (json_text_at(json, "name")) {
            fact_add(mender, record->kind, record->id, json)->place =
                record - survey->records.items;
            continue;
        }
        survey_report(survey, "Lost record %" PRId64 "/%" PRId64 ", of %s", record->kind,
                      record->id, noun ? noun : "an unknown kind");
        record->value = (struct slice){0};
        json_decref(json);
    }
}

void fact_drop(struct mender *mender, struct fact *fact, const char *why)
{
    survey_report(mender->survey, "Lost record %" PRId64 "/%" PRId64 ", of %s%s%s: %s", fact->kind,
                  fact->id, noun_of(fact->kind), *fact->name ? ", " : "", fact->name, why);
    fact->dropped = true;
}

bool fact_enrol(struct mender *mender, struct map *names, struct fact *fact)
{
    if (map_get(names, fact->name))
        fact_drop(mender, fact, "another has that name");
    else
        map_put(names, fact->name, fact);
    return !fact->dropped;
}

/* In an order in which each needs only those before it. */
static const struct {
    enum record_kind kind;
    void (*mend)(struct mender *mender, struct fact *fact);
    void (*afterwards)(struct mender *mender);
} steps[] = {
    {RECORD_CLUSTER, mend_cluster, NULL},
    {RECORD_TENANT, mend_tenant, NULL},
    {RECORD_NAMESPACE, mend_namespace, NULL},
    {RECORD_FAMILY, mend_family, NULL},
    {RECORD_GRANTS, mend_grants, NULL},
    {RECORD_TOPIC, mend_topic, adopt_ledgers},
    {RECORD_SUBSCRIPTION, mend_subscription, adopt_cursors},
    {RECORD_SEQUENCE, mend_named_in_topic, NULL},
    {RECORD_CHUNKED, mend_named_in_topic, NULL},
    {RECORD_LAYOUT, mend_layout, NULL},
    {RECORD_OFFLOAD, mend_offload, NULL},
    {RECORD_TRANSACTION, mend_transaction, NULL},
    {RECORD_TRANSACTION_ACKS, mend_claim, NULL},
    {RECORD_TRANSACTION_SPAN, mend_span, rebuild_spans},
};

static void write_back(struct survey *survey, const struct fact *fact)
{
    if (!fact->rebuilt && (fact->changed || fact->dropped))
        survey->records.items[fact->place].value = (struct slice){0};
    if (!fact->changed || fact->dropped)
        return;
    char *text = json_to_text(fact->json);
    survey_add_record(survey, fact->kind, fact->id, slice_of(text, strlen(text)));
    free(text);
}

void metadata_mend(struct survey *survey)
{
    struct mender mender = {survey, .clusters = json_array(), .in_topics = json_object()};
    read_facts(&mender);
    size_t count = mender.facts.count;
    for (size_t step = 0; step < LENGTH(steps); step++) {
        for (size_t i = 0; i < count; i++)
            if (mender.facts.items[i]->kind == steps[step].kind)
                steps[step].mend(&mender, mender.facts.items[i]);
        if (steps[step].afterwards)
            steps[step].afterwards(&mender);
    }
    schemas_mend(survey);

    vec_each(fact, &mender.facts) {
        write_back(survey, *fact);
        json_decref((*fact)->json);
        free(*fact);
    }
    vec_free(&mender.facts);
    struct map *maps[] = {&mender.tenants, &mender.namespaces, &mender.families, &mender.topics,
                          &mender.transactions};
    for (size_t i = 0; i < LENGTH(maps); i++)
        map_clear(maps[i], NULL);
    json_decref(mender.clusters);
    json_decref(mender.in_topics);
}
