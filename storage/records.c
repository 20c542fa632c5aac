#include "storage/records.h"

#include "base/bytes.h"

/* last id (8) | the clock's lead (8) */
#define HEADER_SIZE 16

/* first (8) | deleted (1) */
#define MANAGED_LEDGER_HEAD 9

/* first (8) | created_ms (8) */
#define LEDGER_SIZE 16

static void put_numbers(uint8_t *at, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes_put(&at, numbers[i], 8);
}

/* Numbers that the value lacks are 0. Returns whether it has all. */
static bool take_numbers(struct slice value, int64_t *const *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *numbers[i] = value.size >= 8 * (i + 1) ? bytes_peek(value.data + 8 * i, 8) : 0;
    return value.size >= 8 * count;
}

void header_record_put(struct write_batch *batch, struct header_record record)
{
    uint8_t *at = write_batch_put(batch, (struct key){TABLE_RECORDS, KIND_HEADER, ID_HEADER},
                                  HEADER_SIZE + (record.last_ledger_id > 0 ? 8 : 0));
    bytes_put(&at, record.last_id, 8);
    bytes_put(&at, record.clock_lead_ms, 8);
    if (record.last_ledger_id > 0)
        bytes_put(&at, record.last_ledger_id, 8);
}

bool header_record_take(struct slice value, struct header_record *record)
{
    if (value.size < HEADER_SIZE)
        return false;
    record->last_id = bytes_take(&value.data, 8);
    record->clock_lead_ms = bytes_take(&value.data, 8);
    record->last_ledger_id = value.size >= HEADER_SIZE + 8 ? bytes_take(&value.data, 8) : 0;
    return true;
}

void journal_mark_put(struct write_batch *batch, struct journal_mark mark)
{
    const int64_t numbers[] = {mark.salt, mark.start, mark.end, mark.file_size};
    put_numbers(write_batch_put(batch, (struct key){TABLE_RECORDS, KIND_HEADER, ID_JOURNAL},
                                sizeof(numbers)),
                numbers, LENGTH(numbers));
}

bool journal_mark_take(struct slice value, struct journal_mark *mark)
{
    int64_t *const numbers[] = {&mark->salt, &mark->start, &mark->end, &mark->file_size};
    return take_numbers(value, numbers, LENGTH(numbers));
}

void managed_ledger_record_put(struct write_batch *batch, int64_t id,
                               struct managed_ledger_record record)
{
    const int64_t numbers[] = {record.local_first,    record.local_offset,
                               record.first.offset,   record.first.messages,
                               record.last_stored_ms, record.last_publish_ms};
    uint8_t *at = write_batch_put(batch, (struct key){TABLE_MANAGED_LEDGERS, MAJOR_START, id},
                                  MANAGED_LEDGER_HEAD + sizeof(numbers));
    bytes_put(&at, record.first.seq, 8);
    bytes_put(&at, record.deleted, 1);
    put_numbers(at, numbers, LENGTH(numbers));
}

bool managed_ledger_record_take(struct slice value, struct managed_ledger_record *record)
{
    int64_t *const numbers[] = {&record->local_first,    &record->local_offset,
                                &record->first.offset,   &record->first.messages,
                                &record->last_stored_ms, &record->last_publish_ms};
    if (value.size < MANAGED_LEDGER_HEAD)
        return false;
    record->first.seq = bytes_peek(value.data, 8);
    record->deleted = value.data[8];
    take_numbers(slice_from(value, MANAGED_LEDGER_HEAD), numbers, LENGTH(numbers));
    return true;
}

void streams_record_put(struct write_batch *batch, int64_t id, struct streams_record record)
{
    const int64_t numbers[] = {record.end.seq,         record.end.offset,
                               record.end.messages,    record.last_stored_ms,
                               record.last_publish_ms, record.first_index_block,
                               record.first_data_block};
    put_numbers(write_batch_put(batch, (struct key){TABLE_MANAGED_LEDGERS, MAJOR_STREAMS, id},
                                sizeof(numbers)),
                numbers, LENGTH(numbers));
}

bool streams_record_take(struct slice value, struct streams_record *record)
{
    int64_t *const numbers[] = {&record->end.seq,         &record->end.offset,
                                &record->end.messages,    &record->last_stored_ms,
                                &record->last_publish_ms, &record->first_index_block,
                                &record->first_data_block};
    return take_numbers(value, numbers, LENGTH(numbers));
}

void managed_ledger_records_delete(struct write_batch *batch, int64_t id)
{
    write_batch_delete(batch, (struct key){TABLE_MANAGED_LEDGERS, MAJOR_START, id});
    write_batch_delete(batch, (struct key){TABLE_MANAGED_LEDGERS, MAJOR_STREAMS, id});
}

void ledger_record_put(struct write_batch *batch, int64_t ml_id, struct ledger ledger)
{
    uint8_t *at =
        write_batch_put(batch, (struct key){TABLE_LEDGERS, ml_id, ledger.id}, LEDGER_SIZE);
    bytes_put(&at, ledger.first, 8);
    bytes_put(&at, ledger.created_ms, 8);
}

bool ledger_record_take(int64_t id, struct slice value, struct ledger *ledger)
{
    if (value.size < LEDGER_SIZE)
        return false;
    *ledger = (struct ledger){id, bytes_peek(value.data, 8), bytes_peek(value.data + 8, 8)};
    return true;
}

bool intake_head_take(const uint8_t *head, int64_t *ml_id, struct entry *entry)
{
    *ml_id = bytes_peek(head, 8);
    *entry = (struct entry){.seq = bytes_peek(head + 8, 8)};
    return *ml_id > 0 && entry->seq >= 0 && row_decode(*ml_id, entry->seq, head + 16, &entry->info);
}

bool data_ends_by(int64_t number, struct slice block, int64_t end)
{
    if (number < 0 || number >= LAST_BLOCK || number * FOUR_PAGES >= end)
        return false;
    size_t used = min(end - number * FOUR_PAGES, block.size);
    /* No message starts with eight zeros. */
    return used == block.size || (block.size == FOUR_PAGES &&
                                  bytes_peek(block.data + used, min(block.size - used, 8)) == 0);
}
