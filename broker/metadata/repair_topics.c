/* The records of topics and of what they own are held against the managed ledgers and cursors. */
#include "broker/metadata/internal.h"

#define LOST_AND_FOUND "persistent://lost/found/"

/* Topics */

static void expect_entries(struct inspected_ml *ml, int64_t end)
{
    ml->end = max(ml->end, end);
}

static void claim_compacted(struct inspected_ml *ml, const char *name)
{
    if (!ml || ml->name)
        return;
    ml->name = text_copy(name);
    ml->compacted = true;
}

void repair_topic(struct repair *repair, struct repair_record *record)
{
    struct inspection *inspection = repair->inspection;
    SCRATCH_ARENA(arena);
    struct topic_name parsed;
    struct error error;
    if (topic_name_parse(record->name, &arena, &parsed, &error) != OK)
        repair_drop(repair, record, error.message);
    else if (repair_enrol(repair, record))
        need_family(repair, &parsed);
    if (record->dropped)
        return;

    struct inspected_ml *ml = inspection_obtain_ml(inspection, record->id);
    free(ml->name);
    ml->name = text_copy(record->name);
    const json_t *compacted = json_object_get(record->json, "compacted");
    if (compacted)
        claim_compacted(inspection_obtain_ml(inspection, json_int_at(compacted, "ledger")),
                        record->name);
    expect_entries(ml, json_int_at(compacted, "horizon"));
    claim_compacted(
        map_get_id(&inspection->managed_ledgers, json_int_at(record->json, "compacting")),
        record->name);
}

/* A package that has lost bytes keeps its record, so that a download can say so. */
void repair_package(struct repair *repair, struct repair_record *record)
{
    struct inspected_ml *ml = inspection_obtain_ml(repair->inspection, record->id);
    free(ml->name);
    ml->name = text_copy(record->name);
    ml->package = true;
    expect_entries(ml, json_int_at(record->json, "entries"));
}

/* A plain family that is no shadow always has its topic, whose managed ledger was given the next
 * id. */
static void find_topic(struct repair *repair, struct repair_record *family)
{
    if (json_int_at(family->json, "partitions") > 0 || !text_after(family->name, "persistent://") ||
        json_object_get(family->json, "shadow") ||
        repair_find(repair, RECORD_TOPIC, 0, family->name))
        return;
    const struct inspected_ml *ml =
        map_get_id(&repair->inspection->managed_ledgers, family->id + 1);
    if (!ml || ml->name) {
        repair_drop(repair, family, "the topic itself is gone");
        return;
    }
    inspection_report(repair->inspection,
                      "Topic %s has no record. It is made anew, with its messages", family->name);
    repair_topic(repair, repair_rebuild(repair, RECORD_TOPIC, ml->id,
                                        json_pack("{ss}", "name", family->name)));
}

void adopt_managed_ledgers(struct repair *repair)
{
    map_each(struct repair_record, record, &repair->named)
        if (record->kind == RECORD_FAMILY)
            find_topic(repair, record);
    map_each(struct inspected_ml, ml, &repair->inspection->managed_ledgers) {
        if (ml->name)
            continue;
        SCRATCH_TEXT(name) = text_format(LOST_AND_FOUND "ledger-%" PRId64, ml->id);
        inspection_report(repair->inspection,
                          "Managed ledger %" PRId64 " belongs to no topic. It becomes %s", ml->id,
                          name);
        repair_topic(repair,
                     repair_rebuild(repair, RECORD_TOPIC, ml->id, json_pack("{ss}", "name", name)));
    }
}

/* What belongs to a topic */

static struct inspected_ml *topic_of(struct repair *repair, struct repair_record *record)
{
    struct inspected_ml *ml =
        map_get_id(&repair->inspection->managed_ledgers, json_int_at(record->json, "topic"));
    if (ml && !ml->compacted && !ml->package)
        return ml;
    repair_drop(repair, record, "its topic is gone");
    return NULL;
}

static bool has_subscription(struct repair *repair, const struct repair_record *record)
{
    return repair_find(repair, RECORD_SUBSCRIPTION, json_int_at(record->json, "topic"),
                       record->name);
}

void repair_named_in_topic(struct repair *repair, struct repair_record *record)
{
    if (topic_of(repair, record))
        repair_enrol(repair, record);
}

void repair_subscription(struct repair *repair, struct repair_record *record)
{
    struct inspected_ml *ml = topic_of(repair, record);
    if (ml && repair_enrol(repair, record))
        inspection_obtain_cursor(repair->inspection, ml, record->id)->claimed = true;
}

void adopt_cursors(struct repair *repair)
{
    map_each(struct inspected_ml, ml, &repair->inspection->managed_ledgers)
        vec_each(cursor, &ml->cursors) {
            if (cursor->claimed || ml->compacted)
                continue;
            struct short_text name = text_short("salvaged-%" PRId64, cursor->id);
            inspection_report(repair->inspection,
                              "A subscription of %s has lost its name. It becomes %s", ml->name,
                              name.text);
            repair_rebuild(repair, RECORD_SUBSCRIPTION, cursor->id,
                           json_pack("{ss sI}", "name", name.text, "topic", (json_int_t)ml->id));
        }
}

void repair_layout(struct repair *repair, struct repair_record *record)
{
    if (topic_of(repair, record) && !has_subscription(repair, record))
        repair_drop(repair, record, "its subscription is gone");
}

void repair_transaction(struct repair *repair, struct repair_record *record)
{
    map_put_id(&repair->transactions, record->id, record);
}

static bool is_open(const struct repair *repair, const struct repair_record *record)
{
    return map_get_id(&repair->transactions, json_int_at(record->json, "txn"));
}

void repair_span(struct repair *repair, struct repair_record *record)
{
    struct inspected_ml *ml = topic_of(repair, record);
    if (!ml)
        return;
    int64_t aborted_end = json_int_at(record->json, "abortedEnd");
    expect_entries(ml, max(json_int_at(record->json, "first") + 1, aborted_end));
    if (aborted_end > 0 || is_open(repair, record))
        return;
    inspection_report(repair->inspection, "A transaction in %s has no record. It is aborted",
                      ml->name);
    json_put_int(record->json, "abortedEnd", ml->end);
    record->changed = true;
}

void repair_pending_ack(struct repair *repair, struct repair_record *record)
{
    struct inspected_ml *ml = topic_of(repair, record);
    if (ml && (!is_open(repair, record) || !has_subscription(repair, record)))
        repair_drop(repair, record, "its transaction or its subscription is gone");
    else if (ml)
        expect_entries(ml, json_int_at(record->json, "entry") + 1);
}

/* An object without a topic is on its way into or out of its bucket. */
void repair_offload(struct repair *repair, struct repair_record *record)
{
    struct inspected_ml *ml =
        map_get_id(&repair->inspection->managed_ledgers, json_int_at(record->json, "topic"));
    if (!ml || json_int_at(record->json, "verified") == 0)
        return;
    struct inspection_range range = {json_int_at(record->json, "first"),
                                     json_int_at(record->json, "end")};
    vec_push(&ml->offloaded, range);
    expect_entries(ml, range.end);
    if (ml->rebuilt)
        ml->local_first = max(ml->local_first, range.end);
}
