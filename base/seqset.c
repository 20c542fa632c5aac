#include "base/seqset.h"

#define CHUNK_BYTES (SEQSET_CHUNK_WORDS * sizeof(uint64_t))

/* Returns the place of the first chunk that is not wholly below `seq`. */
static size_t place_of(const struct seqset *set, int64_t seq)
{
    return bisect(at, 0, set->chunks.count, set->chunks.items[at].number < seq / SEQSET_CHUNK_BITS);
}

/* Returns the chunk at `place`, if it covers `seq`. */
static struct seqset_chunk *covering(const struct seqset *set, size_t place, int64_t seq)
{
    if (place == set->chunks.count || set->chunks.items[place].number != seq / SEQSET_CHUNK_BITS)
        return NULL;
    return &set->chunks.items[place];
}

static uint64_t word_at(const struct seqset_chunk *chunk, int64_t index)
{
    return chunk->words ? chunk->words[index] : UINT64_MAX;
}

static int64_t word_of(int64_t seq)
{
    return seq % SEQSET_CHUNK_BITS / 64;
}

static uint64_t bit_of(int64_t seq)
{
    return UINT64_C(1) << (seq % 64);
}

static bool chunk_has(const struct seqset_chunk *chunk, int64_t seq)
{
    return chunk && (word_at(chunk, word_of(seq)) & bit_of(seq));
}

/* Replaces one word by one with `change` more bits, and keeps full chunks bare and empty ones out
 * of the set. */
static void store_word(struct seqset *set, size_t place, int64_t index, uint64_t word, int change)
{
    struct seqset_chunk *chunk = &set->chunks.items[place];
    if (!chunk->words)
        chunk->words = memset(allocate(CHUNK_BYTES), 0xff, CHUNK_BYTES);
    chunk->words[index] = word;
    chunk->count += change;
    set->count += change;
    if (chunk->count == 0 || chunk->count == SEQSET_CHUNK_BITS) {
        free(chunk->words);
        chunk->words = NULL;
    }
    if (chunk->count == 0)
        vec_remove(&set->chunks, place, 1);
}

bool seqset_has(const struct seqset *set, int64_t seq)
{
    return chunk_has(covering(set, place_of(set, seq), seq), seq);
}

bool seqset_add(struct seqset *set, int64_t seq)
{
    size_t place = place_of(set, seq);
    if (!covering(set, place, seq))
        vec_insert(&set->chunks, place,
                   (struct seqset_chunk){.number = seq / SEQSET_CHUNK_BITS,
                                         .words = allocate_zeroed(CHUNK_BYTES)});
    const struct seqset_chunk *chunk = &set->chunks.items[place];
    if (chunk_has(chunk, seq))
        return false;
    store_word(set, place, word_of(seq), word_at(chunk, word_of(seq)) | bit_of(seq), 1);
    return true;
}

bool seqset_remove(struct seqset *set, int64_t seq)
{
    size_t place = place_of(set, seq);
    const struct seqset_chunk *chunk = covering(set, place, seq);
    if (!chunk_has(chunk, seq))
        return false;
    store_word(set, place, word_of(seq), word_at(chunk, word_of(seq)) & ~bit_of(seq), -1);
    return true;
}

void seqset_remove_below(struct seqset *set, int64_t seq)
{
    size_t passed = place_of(set, seq);
    for (size_t i = 0; i < passed; i++) {
        set->count -= set->chunks.items[i].count;
        free(set->chunks.items[i].words);
    }
    vec_remove(&set->chunks, 0, passed);

    for (int64_t index = 0; index <= word_of(seq) && covering(set, 0, seq); index++) {
        uint64_t word = word_at(set->chunks.items, index);
        uint64_t kept = index < word_of(seq) ? 0 : word & ~(bit_of(seq) - 1);
        if (kept != word)
            store_word(set, 0, index, kept, -__builtin_popcountll(word ^ kept));
    }
}

void seqset_clear(struct seqset *set)
{
    vec_each(chunk, &set->chunks)
        free(chunk->words);
    vec_free(&set->chunks);
    set->count = 0;
}

/* Returns the first number in `chunk`, from `from` on, whose bit is set after an XOR with
 * `flip`. */
static int64_t search_chunk(const struct seqset_chunk *chunk, int64_t from, uint64_t flip)
{
    int64_t base = chunk->number * SEQSET_CHUNK_BITS;
    from = max(from, base);
    uint64_t mask = ~(bit_of(from) - 1);
    for (int64_t index = word_of(from); index < SEQSET_CHUNK_WORDS; index++, mask = UINT64_MAX) {
        uint64_t word = (word_at(chunk, index) ^ flip) & mask;
        if (word)
            return base + index * 64 + __builtin_ctzll(word);
    }
    return SEQ_NONE;
}

int64_t seqset_next(const struct seqset *set, int64_t from)
{
    int64_t found = SEQ_NONE;
    for (size_t place = place_of(set, from); place < set->chunks.count && found == SEQ_NONE;
         place++)
        found = search_chunk(&set->chunks.items[place], from, 0);
    return found;
}

int64_t seqset_next_absent(const struct seqset *set, int64_t from)
{
    const struct seqset_chunk *chunk;
    for (size_t place = place_of(set, from); (chunk = covering(set, place, from)); place++) {
        int64_t found = chunk->words ? search_chunk(chunk, from, UINT64_MAX) : SEQ_NONE;
        if (found != SEQ_NONE)
            return found;
        from = (chunk->number + 1) * SEQSET_CHUNK_BITS;
    }
    return from;
}

int64_t seqset_count_runs(const struct seqset *set)
{
    int64_t runs = 0;
    vec_each(chunk, &set->chunks) {
        uint64_t carry =
            chunk->number > 0 && seqset_has(set, chunk->number * SEQSET_CHUNK_BITS - 1);
        for (int64_t index = 0; index < SEQSET_CHUNK_WORDS; index++) {
            uint64_t word = word_at(chunk, index);
            runs += __builtin_popcountll(word & ~(word << 1 | carry));
            carry = word >> 63;
        }
    }
    return runs;
}

void seqset_export(const struct seqset *set, int64_t number, uint64_t words[SEQSET_CHUNK_WORDS])
{
    int64_t seq = number * SEQSET_CHUNK_BITS;
    const struct seqset_chunk *chunk = covering(set, place_of(set, seq), seq);
    for (int64_t index = 0; index < SEQSET_CHUNK_WORDS; index++)
        words[index] = chunk ? word_at(chunk, index) : 0;
}

void seqset_import(struct seqset *set, int64_t number, const uint64_t words[SEQSET_CHUNK_WORDS])
{
    struct seqset_chunk chunk = {.number = number};
    for (int64_t index = 0; index < SEQSET_CHUNK_WORDS; index++)
        chunk.count += __builtin_popcountll(words[index]);
    if (chunk.count == 0)
        return;
    if (chunk.count < SEQSET_CHUNK_BITS)
        chunk.words = memcpy(allocate(CHUNK_BYTES), words, CHUNK_BYTES);
    vec_push(&set->chunks, chunk);
    set->count += chunk.count;
}
