#include "broker/txn/outcomes.h"

#include "broker/metadata/records.h"

/* A word holds at least one outcome, and under load many. All are read at a start. */
#define MOST_WORDS 4096

struct word {
    int64_t number;
    uint64_t committed, aborted;
};

static struct word *word_add(struct outcomes *outcomes, struct word value)
{
    struct word *word = allocate(sizeof(*word));
    *word = value;
    map_put_id(&outcomes->words, word->number, word);
    return word;
}

static bool load_word(void *outcomes, int64_t id, UNUSED const char *name, json_t *record)
{
    word_add(outcomes, (struct word){id, (uint64_t)json_int_at(record, "committed"),
                                     (uint64_t)json_int_at(record, "aborted")});
    return true;
}

enum err outcomes_load(struct outcomes *outcomes, struct store *store, struct error *error)
{
    outcomes->store = store;
    return records_load(store, RECORD_OUTCOMES, load_word, outcomes, error);
}

void outcomes_free(struct outcomes *outcomes)
{
    map_clear(&outcomes->words, free);
}

void outcomes_add(struct outcomes *outcomes, int64_t txn, enum txn_state outcome)
{
    struct word *word = map_get_id(&outcomes->words, txn / 64)
                            ?: word_add(outcomes, (struct word){.number = txn / 64});
    *(outcome == TXN_COMMITTED ? &word->committed : &word->aborted) |= UINT64_C(1) << txn % 64;
    record_save(outcomes->store, RECORD_OUTCOMES, word->number,
                json_pack("{ss sI sI}", "name", "", "committed", (json_int_t)word->committed,
                          "aborted", (json_int_t)word->aborted));
    if (map_count(&outcomes->words) > MOST_WORDS) {
        const struct word *oldest = map_first(&outcomes->words);
        store_delete_record(outcomes->store, RECORD_OUTCOMES, oldest->number);
        free(map_remove_id(&outcomes->words, oldest->number));
    }
}

enum txn_state outcome_of(const struct outcomes *outcomes, int64_t txn)
{
    const struct word *word = txn > 0 ? map_get_id(&outcomes->words, txn / 64) : NULL;
    return !word                             ? TXN_NONE
           : word->committed >> txn % 64 & 1 ? TXN_COMMITTED
           : word->aborted >> txn % 64 & 1   ? TXN_ABORTED
                                             : TXN_NONE;
}
