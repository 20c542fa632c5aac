/* A record's head. The salt in it is the journal's own and no client knows it, so neither another
 * store's record nor a message can pose as one.
 *
 *     salt (8) | position (8) | offset (8) | size (8) | file size (8)
 *     | summary size (4) | summary checksum (4) | nonce (4) | stamp (4)
 */
#include "storage/journal/internal.h"

#include "base/bytes.h"

#define STAMP_SIZE 4

uint32_t heads_encode(const struct journal *journal, const struct journal_record *record,
                      uint8_t *heads)
{
    uint8_t *at = heads;
    bytes_put(&at, journal->salt, 8);
    bytes_put(&at, record->position, 8);
    bytes_put(&at, record->offset, 8);
    bytes_put(&at, record->size, 8);
    bytes_put(&at, record->file_size, 8);
    bytes_put(&at, record->summary_size, 4);
    bytes_put(&at, record->summary_checksum, 4);
    bytes_put(&at, journal->nonce, 4);
    uint32_t stamp = crc32c(0, heads, HEAD_SIZE - STAMP_SIZE);
    bytes_put(&at, stamp, STAMP_SIZE);
    memcpy(at, heads, HEAD_SIZE);
    return stamp;
}

static bool head_decode(int64_t salt, const uint8_t *head, struct journal_record *record)
{
    const uint8_t *at = head;
    if ((int64_t)bytes_take(&at, 8) != salt)
        return false;
    record->position = bytes_take(&at, 8);
    record->offset = bytes_take(&at, 8);
    record->size = bytes_take(&at, 8);
    record->file_size = bytes_take(&at, 8);
    record->summary_size = bytes_take(&at, 4);
    record->summary_checksum = bytes_take(&at, 4);
    record->stamp = bytes_peek(head + HEAD_SIZE - STAMP_SIZE, STAMP_SIZE);
    return record->stamp == crc32c(0, head, HEAD_SIZE - STAMP_SIZE);
}

bool heads_decode(const struct journal *journal, int64_t offset, const uint8_t *page,
                  struct journal_record *record)
{
    return (head_decode(journal->salt, page, record) ||
            head_decode(journal->salt, page + HEAD_SIZE, record)) &&
           record->offset == offset;
}

bool sector_has_stamp(const uint8_t *sector, uint32_t stamp)
{
    const uint8_t *stamps = sector + JOURNAL_SECTOR;
    return bytes_peek(stamps, STAMP_SIZE) == stamp ||
           bytes_peek(stamps + STAMP_SIZE, STAMP_SIZE) == stamp;
}
