/* The rows of the entries that are only in the journal so far. They stay in memory, so that the
 * loop never waits for the journal. Small chunks keep a quiet topic small, and a busy one tight. */
#include "storage/internal.h"

#define PER_CHUNK 8

struct unfolded *unfolded_find(const struct managed_ledger *ml, int64_t seq)
{
    const struct unfolded_queue *queue = &ml->unfolded;
    if (seq < queue->first || seq >= queue->end)
        return NULL;
    return &queue->chunks.items[seq / PER_CHUNK - queue->first / PER_CHUNK][seq % PER_CHUNK];
}

void unfolded_push(struct managed_ledger *ml, const struct entry *entry, int64_t position)
{
    struct unfolded_queue *queue = &ml->unfolded;
    if (queue->chunks.count == 0) {
        queue->first = queue->end = entry->seq;
        list_push(&ml->store->unfolded, &queue->link);
    }
    INVARIANT(entry->seq == queue->end);
    if (queue->chunks.count == 0 || entry->seq % PER_CHUNK == 0)
        vec_push(&queue->chunks, allocate(PER_CHUNK * sizeof(struct unfolded)));
    (*vec_last(&queue->chunks))[queue->end++ % PER_CHUNK] =
        (struct unfolded){entry->info, position};
    ml->store->unfolded_rows++;
}

void unfolded_drop_before(struct managed_ledger *ml, int64_t seq)
{
    struct unfolded_queue *queue = &ml->unfolded;
    seq = min(seq, queue->end);
    if (seq <= queue->first)
        return;
    size_t spent = seq == queue->end ? (int64_t)queue->chunks.count
                                     : seq / PER_CHUNK - queue->first / PER_CHUNK;
    for (size_t i = 0; i < spent; i++)
        free(queue->chunks.items[i]);
    vec_remove(&queue->chunks, 0, spent);
    ml->store->unfolded_rows -= seq - queue->first;
    ml->store->awaited_room = 0;
    queue->first = seq;
    if (queue->chunks.count == 0) {
        vec_free(&queue->chunks);
        list_remove(&queue->link);
    }
}
