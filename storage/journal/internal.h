/* Shared by the files of storage/journal. */
#pragma once

#include "storage/journal/journal.h"

#include <stdatomic.h>

#define DISK_SECTOR 512
#define DISK_PAGE 4096
#define HEAD_SIZE (JOURNAL_HEADS / 2)

/* The file is written and scanned this much at a time. */
#define CHUNK_SIZE (2 * MIB)

struct journal {
    char *path;
    int reading, writing; /* the second bypasses the page cache where it can, and may be -1 */
    bool synced;
    _Atomic int64_t cached; /* bytes */
    int64_t salt;
    int64_t noted_size, noted_end;    /* of the file and the records, in its first page */
    struct journal_record last, torn; /* for settle(), if they have a size */
    uint32_t nonce; /* of this opening, so that a record written anew has a new stamp */
    uint8_t *chunk; /* the writer's, and aligned for the disk */
};

/* head.c */

/* Writes both copies of the head, and returns the record's stamp. */
uint32_t heads_encode(const struct journal *journal, const struct journal_record *record,
                      uint8_t *heads);

/* Whether the page at `offset` begins a record of this journal. */
bool heads_decode(const struct journal *journal, int64_t offset, const uint8_t *page,
                  struct journal_record *record);

/* A sector has its stamp twice, so that one damaged byte does not make it look unwritten. */
static inline void sector_stamp(uint8_t *sector, uint32_t stamp)
{
    uint32_t both[] = {__builtin_bswap32(stamp), __builtin_bswap32(stamp)};
    memcpy(sector + JOURNAL_SECTOR, both, sizeof(both));
}

bool sector_has_stamp(const uint8_t *sector, uint32_t stamp);

/* sectors.c. Writes a page whose head is the journal's and no record's, without a sync. The file
 * begins with one, which tells whose it is, and whether it has lost its end. */
enum err write_blank_head(struct journal *journal, int64_t offset, struct error *error);

/* scan.c */
enum err settle(struct journal *journal, struct error *error);

/* file.c. These take the disk's own offsets and sizes. */
bool disk_read(const struct journal *journal, int64_t offset, size_t size, uint8_t *out);

/* Returns the writer's chunk, of which disk_write() writes the start. */
uint8_t *disk_chunk(struct journal *journal);
enum err disk_write(struct journal *journal, int64_t offset, size_t size, struct error *error);
enum err disk_sync(struct journal *journal, struct error *error);
