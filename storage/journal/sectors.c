/* Lays a record's bytes into stamped sectors, and takes them out again. */
#include "storage/journal/internal.h"

#include "base/bytes.h"

#define SECTORS_PER_READ 128
#define READ_AHEAD (64 * JOURNAL_PAGE)

struct writer {
    struct journal *journal;
    uint8_t *chunk;
    int64_t offset; /* of the chunk, on the disk */
    size_t filled;
    uint32_t stamp;
    enum err err;
    struct error *error;
};

static void flush(struct writer *writer)
{
    if (!writer->err)
        writer->err = disk_write(writer->journal, writer->offset, writer->filled, writer->error);
    writer->offset += (int64_t)writer->filled;
    writer->filled = 0;
}

/* Inlined, so bounded a copy would become an instruction that is slow to start. */
__attribute__((noinline)) static void copy(uint8_t *to, const uint8_t *from, size_t size)
{
    if (from)
        memcpy(to, from, size);
    else
        memset(to, 0, size);
}

/* Adds these bytes, or zeros for NULL. */
static void add(struct writer *writer, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t in_sector = writer->filled % DISK_SECTOR;
        uint8_t *sector = writer->chunk + writer->filled - in_sector;
        part = min(size - done, JOURNAL_SECTOR - in_sector);
        copy(sector + in_sector, bytes ? bytes + done : NULL, part);
        writer->filled += part;
        if (in_sector + part < JOURNAL_SECTOR)
            continue;
        sector_stamp(sector, writer->stamp);
        writer->filled += DISK_SECTOR - JOURNAL_SECTOR;
        if (writer->filled == CHUNK_SIZE)
            flush(writer);
    }
}

enum err journal_write(struct journal *journal, struct journal_record record, int64_t padding,
                       const struct slice *pieces, size_t count, struct error *error)
{
    if (journal->last.size > 0 || journal->torn.size > 0)
        TRY(settle(journal, error));
    if (record.is_noted || record.file_size > journal->noted_size) {
        journal->noted_size = max(journal->noted_size, record.file_size);
        journal->noted_end = record.position;
        TRY(write_blank_head(journal, 0, error));
    }
    uint8_t heads[JOURNAL_HEADS];
    record.summary_checksum = crc32c(0, pieces[0].data, record.summary_size);
    struct writer writer = {journal, disk_chunk(journal), journal_disk_size(record.offset),
                            .stamp = heads_encode(journal, &record, heads), .error = error};
    int64_t left = record.size + padding - JOURNAL_HEADS;
    add(&writer, heads, JOURNAL_HEADS);
    for (const struct slice *piece = pieces; piece < pieces + count; piece++) {
        add(&writer, piece->data, piece->size);
        left -= (int64_t)piece->size;
    }
    add(&writer, NULL, left);
    flush(&writer);
    return writer.err ?: disk_sync(journal, error);
}

enum err write_blank_head(struct journal *journal, int64_t offset, struct error *error)
{
    heads_encode(journal,
                 &(struct journal_record){.position = -1,
                                          .offset = offset,
                                          .size = journal->noted_end,
                                          .file_size = journal->noted_size},
                 memset(disk_chunk(journal), 0, DISK_PAGE));
    return disk_write(journal, journal_disk_size(offset), DISK_PAGE, error);
}

bool journal_read(const struct journal *journal, int64_t offset, size_t size, uint8_t *out)
{
    uint8_t sectors[SECTORS_PER_READ][DISK_SECTOR];
    while (size > 0) {
        size_t skipped = offset % JOURNAL_SECTOR;
        size_t count = min((skipped + size - 1) / JOURNAL_SECTOR + 1, SECTORS_PER_READ);
        if (!disk_read(journal, journal_disk_size(offset), count * DISK_SECTOR, sectors[0]))
            return false;
        for (size_t i = 0; i < count; i++, skipped = 0) {
            size_t part = min(size, JOURNAL_SECTOR - skipped);
            copy(out, sectors[i] + skipped, part);
            out += part;
            offset += (int64_t)part;
            size -= part;
        }
    }
    return true;
}

int64_t journal_read_ahead(const struct journal *journal, int64_t offset)
{
    platform_read_ahead(journal->reading, journal_disk_size(offset), journal_disk_size(READ_AHEAD));
    return offset + READ_AHEAD;
}
