/* A commit deletes a transaction's span, so entries whose span is lost would pass for committed.
 * Their index rows still name the transaction. It is known not to have committed if it is open, if
 * it has a span in another topic, or if what is left of a damaged record is its span. */
#include "broker/metadata/internal.h"

/* The entries of one transaction in one topic, which have no span. */
struct orphans {
    struct survey_ledger *ledger;
    int64_t txn, first;
    bool uncommitted;
};

struct search {
    struct survey_ledger *ledger;
    struct map spanned; /* transactions that have a span anywhere, by id */
    struct map seen;    /* by topic and transaction */
    VEC(struct orphans) orphans;
};

/* Returns whether it had not been. */
static bool mark_seen(struct search *search, int64_t topic, int64_t txn)
{
    int64_t key[] = {topic, txn};
    bool fresh = !map_get_bytes(&search->seen, key, sizeof(key));
    map_set_bytes(&search->seen, key, sizeof(key), search);
    return fresh;
}

static void on_row(void *context, int64_t seq, const struct entry_info *info)
{
    struct search *search = context;
    if (info->txn != 0 && mark_seen(search, search->ledger->id, info->txn))
        vec_push(&search->orphans, (struct orphans){search->ledger, info->txn, seq,
                                                    map_get_bytes(&search->spanned, &info->txn,
                                                                  sizeof(info->txn)) != NULL});
}

static json_t *span_of(const struct orphans *orphans)
{
    return json_pack("{ss sI sI sI}", "name", "", "topic", (json_int_t)orphans->ledger->id, "txn",
                     (json_int_t)orphans->txn, "first", (json_int_t)orphans->first);
}

/* In how many bytes the record's start differs from that of their span, or -1 if its checksum shows
 * that it is their span. */
static int64_t distance(const struct survey_record *record, const struct orphans *orphans)
{
    json_t *span = span_of(orphans);
    char *text = json_to_text(span);
    size_t size = min(strlen(text) - 1, record->remains.size);
    int64_t different = 0;
    uint8_t *mended =
        memcpy(allocate(record->remains.size), record->remains.data, record->remains.size);
    for (size_t i = 0; i < size; i++) {
        different += mended[i] != (uint8_t)text[i];
        mended[i] = text[i];
    }
    bool proven = survey_record_was(record, slice_of(mended, record->remains.size));
    different += (int64_t)(strlen(text) - 1 - size);
    free(mended);
    free(text);
    json_decref(span);
    return proven ? -1 : different;
}

/* The damage may be in the key, so a record of another kind counts if its text is a span's. False
 * for a span that suits several alike. */
static bool identify(struct search *search, const struct survey_record *record)
{
    struct orphans *nearest = NULL;
    int64_t least = record->kind == RECORD_TRANSACTION_SPAN ? INT64_MAX : 1;
    vec_each(orphans, &search->orphans) {
        int64_t own = distance(record, orphans);
        if (own <= least)
            nearest = own < least ? orphans : NULL;
        least = min(least, own);
    }
    if (nearest)
        nearest->uncommitted = true;
    return nearest || record->kind != RECORD_TRANSACTION_SPAN || search->orphans.count == 0;
}

static void rebuild(struct mender *mender, const struct orphans *orphans)
{
    bool open = map_get_id(&mender->transactions, orphans->txn);
    json_t *span = span_of(orphans);
    if (!open)
        json_put_int(span, "abortedEnd", orphans->ledger->end);
    survey_report(mender->survey,
                  "The messages of %s transaction in %s are found by their index, and withheld",
                  open ? "an open" : "an aborted", orphans->ledger->name);
    fact_rebuild(mender, RECORD_TRANSACTION_SPAN, 0, span);
}

void rebuild_spans(struct mender *mender)
{
    struct survey *survey = mender->survey;
    struct search search = {0};
    if (survey->findings == 0)
        return;
    vec_each(fact, &mender->facts) {
        int64_t txn = json_int_at((*fact)->json, "txn");
        if ((*fact)->kind != RECORD_TRANSACTION_SPAN)
            continue;
        mark_seen(&search, json_int_at((*fact)->json, "topic"), txn);
        map_set_bytes(&search.spanned, &txn, sizeof(txn), *fact);
    }
    map_each(struct survey_ledger, ledger, &survey->ledgers) {
        search.ledger = ledger;
        if (!ledger->compacted)
            survey_each_row(survey, ledger, on_row, &search);
    }
    vec_each(record, &survey->records)
        if (record->remains.size > 0 && !identify(&search, record))
            survey_report(survey,
                          "Record %" PRId64 "/%" PRId64 " cannot be told. Its transaction's "
                          "messages will be delivered, even if it was aborted",
                          record->kind, record->id);
    vec_each(orphans, &search.orphans)
        if (orphans->uncommitted || map_get_id(&mender->transactions, orphans->txn))
            rebuild(mender, orphans);
    vec_free(&search.orphans);
    map_clear(&search.spanned, NULL);
    map_clear(&search.seen, NULL);
}
