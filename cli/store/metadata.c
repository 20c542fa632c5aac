#include "cli/store/metadata.h"

#include "base/text.h"
#include "broker/config/records.h"
#include "proto/topic_name.h"

#define LOST_AND_FOUND "persistent://lost/found/"

/* In place of policies that are lost, so that nothing is trimmed before an operator has looked. */
#define KEEP_ALL "{\"retention\":{\"retentionTimeInMinutes\":-1,\"retentionSizeInMB\":-1}}"

/* A record of JSON. What it holds when the mending ends is what is written. */
struct fact {
    int64_t kind, id;
    const char *name;
    json_t *json;
    size_t place; /* among the survey's records */
    bool rebuilt, changed, dropped;
};

struct mender {
    struct survey *survey;
    VEC(struct fact *) facts;
    struct map tenants, namespaces, families, topics; /* facts by name */
    struct map transactions;                          /* by id */
    json_t *clusters, *in_topics;                     /* the names met so far */
};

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
    [RECORD_TRANSACTION_SPAN] = "an open or aborted transaction, whose messages will be delivered",
    [RECORD_GRANTS] = "permissions",
    [RECORD_OFFLOAD] = "an offloaded object",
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

static struct fact *rebuild(struct mender *mender, int64_t kind, int64_t id, json_t *json)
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

static void drop(struct mender *mender, struct fact *fact, const char *why)
{
    survey_report(mender->survey, "Lost record %" PRId64 "/%" PRId64 ", of %s%s%s: %s", fact->kind,
                  fact->id, noun_of(fact->kind), *fact->name ? ", " : "", fact->name, why);
    fact->dropped = true;
}

static bool enrol(struct mender *mender, struct map *names, struct fact *fact)
{
    if (map_get(names, fact->name))
        drop(mender, fact, "another has that name");
    else
        map_put(names, fact->name, fact);
    return !fact->dropped;
}

/* What holds the topics */

static void need_tenant(struct mender *mender, const char *name)
{
    if (map_get(&mender->tenants, name))
        return;
    survey_report(mender->survey, "Tenant %s has no record. It is made anew, without admin roles",
                  name);
    enrol(mender, &mender->tenants,
          rebuild(
              mender, RECORD_TENANT, 0,
              json_pack("{ss s{sO}}", "name", name, "info", "allowedClusters", mender->clusters)));
}

static void need_namespace(struct mender *mender, const char *name)
{
    if (map_get(&mender->namespaces, name))
        return;
    survey_report(mender->survey,
                  "Namespace %s has no record. It is made anew, with unlimited retention as its "
                  "only policy",
                  name);
    json_t *json = json_pack("{ss ss# so}", "name", name, "tenant", name, (int)strcspn(name, "/"),
                             "policies", json_of_literal(KEEP_ALL));
    need_tenant(mender, json_text_at(json, "tenant"));
    enrol(mender, &mender->namespaces, rebuild(mender, RECORD_NAMESPACE, 0, json));
}

static void need_family(struct mender *mender, const struct topic_name *topic)
{
    struct fact *family = map_get(&mender->families, topic->base);
    if (!family) {
        survey_report(mender->survey,
                      "Topic %s has no record of its policies. It gets unlimited retention",
                      topic->base);
        need_namespace(mender, topic->namespace);
        family =
            rebuild(mender, RECORD_FAMILY, 0,
                    json_pack("{ss ss si so}", "name", topic->base, "namespace", topic->namespace,
                              "partitions", 0, "policies", json_of_literal(KEEP_ALL)));
        enrol(mender, &mender->families, family);
    }
    int64_t partitions = json_int_at(family->json, "partitions");
    if (topic->partition < (family->rebuilt ? partitions : max(partitions, 1)))
        return;
    if (!family->rebuilt)
        survey_report(mender->survey, "%s is beyond its topic's partitions", topic->full);
    json_put_int(family->json, "partitions", topic->partition + 1);
    family->changed = true;
}

static void mend_cluster(struct mender *mender, struct fact *fact)
{
    if (json_has_text(mender->clusters, fact->name))
        drop(mender, fact, "another has that name");
    else
        json_array_append_new(mender->clusters, json_string(fact->name));
}

static void mend_tenant(struct mender *mender, struct fact *fact)
{
    enrol(mender, &mender->tenants, fact);
}

static void mend_namespace(struct mender *mender, struct fact *fact)
{
    if (!json_text_at(fact->json, "tenant"))
        drop(mender, fact, "it names no tenant");
    else if (enrol(mender, &mender->namespaces, fact))
        need_tenant(mender, json_text_at(fact->json, "tenant"));
}

static void mend_family(struct mender *mender, struct fact *fact)
{
    if (!json_text_at(fact->json, "namespace"))
        drop(mender, fact, "it names no namespace");
    else if (enrol(mender, &mender->families, fact))
        need_namespace(mender, json_text_at(fact->json, "namespace"));
}

static void mend_grants(struct mender *mender, struct fact *fact)
{
    need_namespace(mender, fact->name);
}

/* Topics */

static void expect_entries(struct survey_ledger *ledger, int64_t end)
{
    ledger->end = max(ledger->end, end);
}

static void claim_compacted(struct survey_ledger *ledger, const char *name)
{
    if (!ledger || ledger->name)
        return;
    ledger->name = text_copy(name);
    ledger->compacted = true;
}

static void mend_topic(struct mender *mender, struct fact *fact)
{
    struct survey *survey = mender->survey;
    struct arena arena = {0};
    struct topic_name parsed;
    struct error error;
    if (topic_name_parse(fact->name, &arena, &parsed, &error) != OK)
        drop(mender, fact, error.message);
    else if (enrol(mender, &mender->topics, fact))
        need_family(mender, &parsed);
    arena_free(&arena);
    if (fact->dropped)
        return;

    struct survey_ledger *ledger = survey_obtain_ledger(survey, fact->id);
    free(ledger->name);
    ledger->name = text_copy(fact->name);
    const json_t *compacted = json_object_get(fact->json, "compacted");
    if (compacted)
        claim_compacted(survey_obtain_ledger(survey, json_int_at(compacted, "ledger")), fact->name);
    expect_entries(ledger, json_int_at(compacted, "horizon"));
    claim_compacted(map_get_id(&survey->ledgers, json_int_at(fact->json, "compacting")),
                    fact->name);
}

static void adopt_ledgers(struct mender *mender)
{
    map_each(struct survey_ledger, ledger, &mender->survey->ledgers) {
        if (ledger->name)
            continue;
        char *name = text_format(LOST_AND_FOUND "ledger-%" PRId64, ledger->id);
        survey_report(mender->survey, "Ledger %" PRId64 " belongs to no topic. It becomes %s",
                      ledger->id, name);
        mend_topic(mender,
                   rebuild(mender, RECORD_TOPIC, ledger->id, json_pack("{ss}", "name", name)));
        free(name);
    }
}

/* What belongs to a topic */

static struct survey_ledger *topic_of(struct mender *mender, struct fact *fact)
{
    struct survey_ledger *ledger =
        map_get_id(&mender->survey->ledgers, json_int_at(fact->json, "topic"));
    if (ledger && !ledger->compacted)
        return ledger;
    drop(mender, fact, "its topic is gone");
    return NULL;
}

/* Returns whether the topic had no record of this kind and name yet. With `add`, it has now. */
static bool is_new_in_topic(struct mender *mender, int64_t kind, const struct fact *fact, bool add)
{
    char *key = text_format("%" PRId64 " %" PRId64 " %s", kind, json_int_at(fact->json, "topic"),
                            fact->name);
    bool is_new = !json_object_get(mender->in_topics, key);
    if (add)
        json_put(mender->in_topics, key, json_true());
    free(key);
    return is_new;
}

static void mend_named_in_topic(struct mender *mender, struct fact *fact)
{
    if (topic_of(mender, fact) && !is_new_in_topic(mender, fact->kind, fact, true))
        drop(mender, fact, "another has that name");
}

static void mend_subscription(struct mender *mender, struct fact *fact)
{
    mend_named_in_topic(mender, fact);
    if (!fact->dropped)
        survey_obtain_cursor(mender->survey, topic_of(mender, fact), fact->id)->claimed = true;
}

static void adopt_cursors(struct mender *mender)
{
    map_each(struct survey_ledger, ledger, &mender->survey->ledgers)
        vec_each(cursor, &ledger->cursors) {
            if (cursor->claimed || ledger->compacted)
                continue;
            struct short_text name = text_short("salvaged-%" PRId64, cursor->id);
            survey_report(mender->survey, "A subscription of %s has lost its name. It becomes %s",
                          ledger->name, name.text);
            rebuild(mender, RECORD_SUBSCRIPTION, cursor->id,
                    json_pack("{ss sI}", "name", name.text, "topic", (json_int_t)ledger->id));
        }
}

static void mend_transaction(struct mender *mender, struct fact *fact)
{
    map_put_id(&mender->transactions, fact->id, fact);
}

static bool is_open(const struct mender *mender, const struct fact *fact)
{
    return map_get_id(&mender->transactions, json_int_at(fact->json, "txn"));
}

static void mend_span(struct mender *mender, struct fact *fact)
{
    struct survey_ledger *ledger = topic_of(mender, fact);
    if (!ledger)
        return;
    int64_t aborted_end = json_int_at(fact->json, "abortedEnd");
    expect_entries(ledger, max(json_int_at(fact->json, "first") + 1, aborted_end));
    if (aborted_end > 0 || is_open(mender, fact))
        return;
    survey_report(mender->survey, "A transaction in %s has no record. It is aborted", ledger->name);
    json_put_int(fact->json, "abortedEnd", ledger->end);
    fact->changed = true;
}

static void mend_claim(struct mender *mender, struct fact *fact)
{
    struct survey_ledger *ledger = topic_of(mender, fact);
    if (ledger &&
        (!is_open(mender, fact) || is_new_in_topic(mender, RECORD_SUBSCRIPTION, fact, false)))
        drop(mender, fact, "its transaction or its subscription is gone");
    else if (ledger)
        expect_entries(ledger, json_int_at(fact->json, "entry") + 1);
}

/* One without a topic is on its way in or out. */
static void mend_offload(struct mender *mender, struct fact *fact)
{
    struct survey_ledger *ledger =
        map_get_id(&mender->survey->ledgers, json_int_at(fact->json, "topic"));
    if (!ledger || json_int_at(fact->json, "verified") == 0)
        return;
    struct survey_range range = {json_int_at(fact->json, "first"), json_int_at(fact->json, "end")};
    vec_push(&ledger->offloaded, range);
    expect_entries(ledger, range.end);
    if (ledger->rebuilt)
        ledger->local_first = max(ledger->local_first, range.end);
}

/* The whole */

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
    {RECORD_OFFLOAD, mend_offload, NULL},
    {RECORD_TRANSACTION, mend_transaction, NULL},
    {RECORD_TRANSACTION_ACKS, mend_claim, NULL},
    {RECORD_TRANSACTION_SPAN, mend_span, NULL},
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
