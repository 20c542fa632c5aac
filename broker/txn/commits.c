#include "broker/txn/commits.h"

#include "broker/config/records.h"

/* Each holds at least one commit, and under load nearer to 64. All are read at a start. */
#define MOST_WORDS 4096

struct word {
    int64_t number;
    uint64_t bits;
};

static struct word *word_add(struct commits *commits, int64_t number, uint64_t bits)
{
    struct word *word = allocate(sizeof(*word));
    *word = (struct word){number, bits};
    map_put_id(&commits->words, number, word);
    return word;
}

static bool load_word(void *commits, int64_t id, UNUSED const char *name, json_t *record)
{
    word_add(commits, id, (uint64_t)json_int_at(record, "committed"));
    return true;
}

enum err commits_load(struct commits *commits, struct store *store, struct error *error)
{
    commits->store = store;
    return records_load(store, RECORD_COMMITS, load_word, commits, error);
}

void commits_free(struct commits *commits)
{
    map_clear(&commits->words, free);
}

void commits_add(struct commits *commits, int64_t txn)
{
    struct word *word = map_get_id(&commits->words, txn / 64) ?: word_add(commits, txn / 64, 0);
    word->bits |= UINT64_C(1) << txn % 64;
    record_save(commits->store, RECORD_COMMITS, word->number,
                json_pack("{ss sI}", "name", "", "committed", (json_int_t)word->bits));
    if (map_count(&commits->words) > MOST_WORDS) {
        const struct word *oldest = map_first(&commits->words);
        store_delete_record(commits->store, RECORD_COMMITS, oldest->number);
        free(map_remove_id(&commits->words, oldest->number));
    }
}

bool commits_have(const struct commits *commits, int64_t txn)
{
    const struct word *word = txn > 0 ? map_get_id(&commits->words, txn / 64) : NULL;
    return word && word->bits >> txn % 64 & 1;
}
