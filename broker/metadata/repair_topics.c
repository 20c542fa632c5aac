/* The records of topics and of what belongs to them, held against the ledgers and cursors. */
#include "broker/metadata/internal.h"

#define LOST_AND_FOUND "persistent://lost/found/"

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

void mend_topic(struct mender *mender, struct fact *fact)
{
    struct survey *survey = mender->survey;
    struct arena arena = {0};
    struct topic_name parsed;
    struct error error;
    if (topic_name_parse(fact->name, &arena, &parsed, &error) != OK)
        fact_drop(mender, fact, error.message);
    else if (fact_enrol(mender, &mender->topics, fact))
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

/* A family without partitions is never without its topic, whose ledger was given the next id. */
static void find_topic(struct mender *mender, struct fact *family)
{
    if (json_int_at(family->json, "partitions") > 0 || !text_after(family->name, "persistent://") ||
        map_get(&mender->topics, family->name))
        return;
    const struct survey_ledger *ledger = map_get_id(&mender->survey->ledgers, family->id + 1);
    if (!ledger || ledger->name) {
        fact_drop(mender, family, "the topic itself is gone");
        return;
    }
    survey_report(mender->survey, "Topic %s has no record. It is made anew, with its messages",
                  family->name);
    mend_topic(mender, fact_rebuild(mender, RECORD_TOPIC, ledger->id,
                                    json_pack("{ss}", "name", family->name)));
}

void adopt_ledgers(struct mender *mender)
{
    map_each(struct fact, family, &mender->families)
        find_topic(mender, family);
    map_each(struct survey_ledger, ledger, &mender->survey->ledgers) {
        if (ledger->name)
            continue;
        char *name = text_format(LOST_AND_FOUND "ledger-%" PRId64, ledger->id);
        survey_report(mender->survey, "Ledger %" PRId64 " belongs to no topic. It becomes %s",
                      ledger->id, name);
        mend_topic(mender,
                   fact_rebuild(mender, RECORD_TOPIC, ledger->id, json_pack("{ss}", "name", name)));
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
    fact_drop(mender, fact, "its topic is gone");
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

void mend_named_in_topic(struct mender *mender, struct fact *fact)
{
    if (topic_of(mender, fact) && !is_new_in_topic(mender, fact->kind, fact, true))
        fact_drop(mender, fact, "another has that name");
}

void mend_subscription(struct mender *mender, struct fact *fact)
{
    mend_named_in_topic(mender, fact);
    if (!fact->dropped)
        survey_obtain_cursor(mender->survey, topic_of(mender, fact), fact->id)->claimed = true;
}

void adopt_cursors(struct mender *mender)
{
    map_each(struct survey_ledger, ledger, &mender->survey->ledgers)
        vec_each(cursor, &ledger->cursors) {
            if (cursor->claimed || ledger->compacted)
                continue;
            struct short_text name = text_short("salvaged-%" PRId64, cursor->id);
            survey_report(mender->survey, "A subscription of %s has lost its name. It becomes %s",
                          ledger->name, name.text);
            fact_rebuild(mender, RECORD_SUBSCRIPTION, cursor->id,
                         json_pack("{ss sI}", "name", name.text, "topic", (json_int_t)ledger->id));
        }
}

void mend_layout(struct mender *mender, struct fact *fact)
{
    if (topic_of(mender, fact) && is_new_in_topic(mender, RECORD_SUBSCRIPTION, fact, false))
        fact_drop(mender, fact, "its subscription is gone");
}

void mend_transaction(struct mender *mender, struct fact *fact)
{
    map_put_id(&mender->transactions, fact->id, fact);
}

static bool is_open(const struct mender *mender, const struct fact *fact)
{
    return map_get_id(&mender->transactions, json_int_at(fact->json, "txn"));
}

void mend_span(struct mender *mender, struct fact *fact)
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

void mend_claim(struct mender *mender, struct fact *fact)
{
    struct survey_ledger *ledger = topic_of(mender, fact);
    if (ledger &&
        (!is_open(mender, fact) || is_new_in_topic(mender, RECORD_SUBSCRIPTION, fact, false)))
        fact_drop(mender, fact, "its transaction or its subscription is gone");
    else if (ledger)
        expect_entries(ledger, json_int_at(fact->json, "entry") + 1);
}

/* One without a topic is on its way in or out. */
void mend_offload(struct mender *mender, struct fact *fact)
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
