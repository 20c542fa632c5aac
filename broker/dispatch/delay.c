#include "broker/dispatch/delay.h"

void delay_queue_add(struct delay_queue *queue, int64_t seq, int64_t due_ms)
{
    seqset_add(&queue->waiting, seq);
    vec_reserve(&queue->heap, 1);
    struct delay *heap = queue->heap.items;
    size_t place = queue->heap.count++;
    for (; place > 0 && heap[(place - 1) / 2].due_ms > due_ms; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = (struct delay){due_ms, seq};
}

static void drop_soonest(struct delay_queue *queue)
{
    struct delay *heap = queue->heap.items;
    struct delay last = heap[--queue->heap.count];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < queue->heap.count; place = child) {
        child += child + 1 < queue->heap.count && heap[child + 1].due_ms < heap[child].due_ms;
        if (heap[child].due_ms >= last.due_ms)
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
}

int64_t delay_queue_next_ms(struct delay_queue *queue)
{
    if (queue->waiting.count == 0) {
        vec_free(&queue->heap);
        return NEVER;
    }
    while (!seqset_has(&queue->waiting, queue->heap.items[0].seq))
        drop_soonest(queue);
    return queue->heap.items[0].due_ms;
}

int64_t delay_queue_take(struct delay_queue *queue)
{
    INVARIANT(delay_queue_next_ms(queue) != NEVER);
    int64_t seq = queue->heap.items[0].seq;
    drop_soonest(queue);
    seqset_remove(&queue->waiting, seq);
    return seq;
}

void delay_queue_clear(struct delay_queue *queue)
{
    seqset_clear(&queue->waiting);
    vec_free(&queue->heap);
}
