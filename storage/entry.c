#include "storage/entry.h"

#include "base/bytes.h"
#include "storage/format/layout.h"

#define ROW_BODY (ROW_SIZE - 4)

/* Folds a number into 32 bits, so that damage to either half changes the result. */
static uint32_t halves(int64_t number)
{
    return (uint32_t)number ^ (uint32_t)((uint64_t)number >> 32);
}

static uint32_t row_checksum(int64_t ml_id, int64_t seq, const uint8_t *row)
{
    return crc32c(halves(ml_id) * UINT32_C(0x9e3779b1) + halves(seq), row, ROW_BODY);
}

void row_encode(int64_t ml_id, int64_t seq, const struct entry_info *info, uint8_t *row)
{
    uint8_t *at = row;
    bytes_put(&at, info->offset, 8);
    bytes_put(&at, info->messages_before, 8);
    bytes_put(&at, info->txn, 8);
    bytes_put(&at, info->stored_ms, 6);
    bytes_put(&at, info->publish_ms, 6);
    bytes_put(&at, info->deliver_at_ms, 6);
    bytes_put(&at, info->key_slot, 2);
    bytes_put(&at, info->size, 4);
    bytes_put(&at, info->messages, 4);
    bytes_put(&at, info->flags, 4);
    bytes_put(&at, info->checksum, 4);
    bytes_put(&at, row_checksum(ml_id, seq, row), 4);
}

bool row_decode(int64_t ml_id, int64_t seq, const uint8_t *row, struct entry_info *info)
{
    const uint8_t *at = row;
    info->offset = bytes_take(&at, 8);
    info->messages_before = bytes_take(&at, 8);
    info->txn = bytes_take(&at, 8);
    info->stored_ms = bytes_take(&at, 6);
    info->publish_ms = bytes_take(&at, 6);
    info->deliver_at_ms = bytes_take(&at, 6);
    info->key_slot = bytes_take(&at, 2);
    info->size = bytes_take(&at, 4);
    info->messages = bytes_take(&at, 4);
    info->flags = bytes_take(&at, 4);
    info->checksum = bytes_take(&at, 4);
    return bytes_peek(at, 4) == row_checksum(ml_id, seq, row);
}

bool entry_is_sound(const struct entry *entry)
{
    return crc32c(0, entry->data.data, entry->data.size) == entry->info.checksum;
}

static int64_t memory_of(const struct entry *entry)
{
    return entry->data.size + sizeof(struct entry) + 2 * sizeof(struct buffer);
}

void entry_queue_push(struct entry_queue *queue, const struct entry *entry)
{
    vec_push(&queue->slots, *entry);
    queue->memory += memory_of(entry);
}

void entry_queue_drop_before(struct entry_queue *queue, int64_t seq)
{
    for (; queue->head < queue->slots.count && queue->slots.items[queue->head].seq < seq;
         queue->head++) {
        queue->memory -= memory_of(&queue->slots.items[queue->head]);
        slice_release(queue->slots.items[queue->head].data);
    }
    if (queue->head < queue->slots.count / 2)
        return;
    vec_remove(&queue->slots, 0, queue->head);
    queue->head = 0;
    if (queue->slots.count == 0)
        vec_free(&queue->slots);
}

void entry_queue_clear(struct entry_queue *queue)
{
    entry_queue_drop_before(queue, INT64_MAX);
}
