#include "storage/records.h"

#include "base/bytes.h"

/* last id (8) | the clock's lead (8) */
#define HEADER_SIZE 16

/* first (8) | deleted (1) | the first local entry (8), if any have left */
#define MANAGED_LEDGER_SIZE 9

/* first (8) | created_ms (8) */
#define LEDGER_SIZE 16

void header_record_put(struct write_batch *batch, struct header_record record)
{
    uint8_t *at = write_batch_put(batch, (struct key){TABLE_RECORDS, KIND_HEADER, 0},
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

void managed_ledger_record_put(struct write_batch *batch, int64_t id,
                               struct managed_ledger_record record)
{
    uint8_t *at = write_batch_put(batch, (struct key){TABLE_MANAGED_LEDGERS, 0, id},
                                  MANAGED_LEDGER_SIZE + (record.local_first > 0 ? 8 : 0));
    bytes_put(&at, record.first, 8);
    bytes_put(&at, record.deleted, 1);
    if (record.local_first > 0)
        bytes_put(&at, record.local_first, 8);
}

bool managed_ledger_record_take(struct slice value, struct managed_ledger_record *record)
{
    if (value.size < MANAGED_LEDGER_SIZE)
        return false;
    record->first = bytes_take(&value.data, 8);
    record->deleted = bytes_take(&value.data, 1);
    record->local_first = value.size >= MANAGED_LEDGER_SIZE + 8 ? bytes_peek(value.data, 8) : 0;
    return true;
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
