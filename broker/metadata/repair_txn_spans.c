/* A commit deletes a transaction's span, so entries whose span is lost would pass for committed.
 * Their index rows still name the transaction. It is known not to have committed if it is open, if
 * its abort is remembered, if it has a span in another topic, or if what is left of a damaged
 * record is its span. */
#include "broker/metadata/internal.h"

/* The entries of one transaction in one topic, which have no span. */
struct orphans {
    struct inspected_ml *ml;
    int64_t txn, first;
    bool uncommitted;
};

struct search {
    struct inspected_ml *ml;
    struct map spanned;  /* transactions that have a span anywhere, by id */
    struct map outcomes; /* their records, by id */
    struct map seen;     /* by topic and transaction */
    VEC(struct orphans) orphans;
};

/* Notes that a transaction has been seen in a topic, and returns whether that is the first time. */
static bool mark_seen(struct search *search, int64_t topic, int64_t txn)
{
    int64_t key[] = {topic, txn};
    bool fresh = !map_get_bytes(&search->seen, key, sizeof(key));
    map_set_bytes(&search->seen, key, sizeof(key), search);
    return fresh;
}

static bool is_uncommitted(const struct search *search, int64_t txn)
{
    const struct repair_record *word = map_get_id(&search->outcomes, txn / 64);
    return map_get_bytes(&search->spanned, &txn, sizeof(txn)) ||
           (word && (uint64_t)json_int_at(word->json, "aborted") >> (uint64_t)txn % 64 & 1);
}

static void on_row(void *context, int64_t seq, const struct entry_info *info)
{
    struct search *search = context;
    if (info->txn != 0 && mark_seen(search, search->ml->id, info->txn))
        vec_push(&search->orphans,
                 (struct orphans){search->ml, info->txn, seq, is_uncommitted(search, info->txn)});
}

static json_t *span_of(const struct orphans *orphans)
{
    return json_pack("{ss sI sI sI}", "name", "", "topic", (json_int_t)orphans->ml->id, "txn",
                     (json_int_t)orphans->txn, "first", (json_int_t)orphans->first);
}

/* Counts the bytes in which the record's start differs from the span of `orphans`. It returns -1 if
 * the record's checksum proves that it was that span. */
static int64_t distance(const struct inspected_record *stored, const struct orphans *orphans)
{
    json_auto_t *span = span_of(orphans);
    SCRATCH_TEXT(text) = json_to_text(span);
    size_t size = min(strlen(text) - 1, stored->remains.size);
    int64_t different = 0;
    uint8_t *repaired =
        memcpy(allocate(stored->remains.size), stored->remains.data, stored->remains.size);
    for (size_t i = 0; i < size; i++) {
        different += repaired[i] != (uint8_t)text[i];
        repaired[i] = text[i];
    }
    bool proven = inspection_record_was(stored, slice_of(repaired, stored->remains.size));
    different += (int64_t)(strlen(text) - 1 - size);
    free(repaired);
    return proven ? -1 : different;
}

/* Marks the orphans whose span a damaged record was, and returns false if it suits several alike.
 * The damage may be in the key, so a record of another kind counts if its text is a span's. */
static bool identify(struct search *search, const struct inspected_record *stored)
{
    struct orphans *nearest = NULL;
    int64_t least = stored->kind == RECORD_TRANSACTION_SPAN ? INT64_MAX : 1;
    vec_each(orphans, &search->orphans) {
        int64_t own = distance(stored, orphans);
        if (own <= least)
            nearest = own < least ? orphans : NULL;
        least = min(least, own);
    }
    if (nearest)
        nearest->uncommitted = true;
    return nearest || stored->kind != RECORD_TRANSACTION_SPAN || search->orphans.count == 0;
}

static void rebuild(struct repair *repair, const struct orphans *orphans)
{
    bool open = map_get_id(&repair->transactions, orphans->txn);
    json_t *span = span_of(orphans);
    if (!open)
        json_put_int(span, "abortedEnd", orphans->ml->end);
    inspection_report(repair->inspection,
                      "The messages of %s transaction in %s are found by their index, and withheld",
                      open ? "an open" : "an aborted", orphans->ml->name);
    repair_rebuild(repair, RECORD_TRANSACTION_SPAN, 0, span);
}

void rebuild_spans(struct repair *repair)
{
    struct inspection *inspection = repair->inspection;
    struct search search = {0};
    if (inspection->findings == 0)
        return;
    vec_each(record, &repair->records) {
        int64_t txn = json_int_at((*record)->json, "txn");
        if ((*record)->kind == RECORD_OUTCOMES)
            map_put_id(&search.outcomes, (*record)->id, *record);
        if ((*record)->kind != RECORD_TRANSACTION_SPAN)
            continue;
        mark_seen(&search, json_int_at((*record)->json, "topic"), txn);
        map_set_bytes(&search.spanned, &txn, sizeof(txn), *record);
    }
    map_each(struct inspected_ml, ml, &inspection->managed_ledgers) {
        search.ml = ml;
        if (!ml->compacted)
            inspection_each_row(inspection, ml, on_row, &search);
    }
    vec_each(stored, &inspection->records)
        if (stored->remains.size > 0 && !identify(&search, stored))
            inspection_report(inspection,
                              "Record %" PRId64 "/%" PRId64 " cannot be told. Its transaction's "
                              "messages will be delivered, even if it was aborted",
                              stored->kind, stored->id);
    vec_each(orphans, &search.orphans)
        if (orphans->uncommitted || map_get_id(&repair->transactions, orphans->txn))
            rebuild(repair, orphans);
    vec_free(&search.orphans);
    map_clear(&search.spanned, NULL);
    map_clear(&search.outcomes, NULL);
    map_clear(&search.seen, NULL);
}
