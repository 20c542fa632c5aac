/* Finds the records of a journal that was not closed. A record may lie anywhere, so every page is
 * tried as a head. */
#include "storage/journal/internal.h"

#include "base/text.h"

#include <errno.h>
#include <sys/stat.h>

static void report(const struct journal_scan *scan, const char *format, ...) PRINTF(2, 3);

static void report(const struct journal_scan *scan, const char *format, ...)
{
    char what[256];
    FORMAT_INTO(what, format);
    scan->on_damage(scan->context, what);
}

static int by_position(const void *left, const void *right)
{
    const struct journal_record *a = left, *b = right;
    return order_of(a->position, b->position);
}

/* A part of the file, by the disk's offsets, that is read a chunk at a time. */
struct chunks {
    int64_t from, end;
    int64_t size; /* of the chunk at `from` */
    bool is_read; /* or else errno says why not */
};

static struct chunks chunks_of(const struct journal_record *record)
{
    return (struct chunks){journal_disk_size(record->offset),
                           .end = journal_disk_size(record->offset + record->size)};
}

/* Reads the next chunk into `out`, and returns false if there is none. */
static bool next_chunk(const struct journal *journal, struct chunks *chunks, uint8_t *out)
{
    chunks->from += chunks->size;
    chunks->size = min(CHUNK_SIZE, chunks->end - chunks->from);
    chunks->is_read = chunks->size > 0 && disk_read(journal, chunks->from, chunks->size, out);
    return chunks->size > 0;
}

/* Lists the heads from the mark's start on, in order, up to the first that does not count. Returns
 * whether the file has any head of this journal at all. */
static bool find_heads(const struct journal *journal, struct journal_scan *scan, uint8_t *chunk)
{
    struct stat status = {0};
    fstat(journal->reading, &status);
    struct chunks file = {.end = status.st_size - status.st_size % DISK_SECTOR};
    int64_t last = max(scan->before, scan->mark.end);
    bool any = false;
    while (next_chunk(journal, &file, chunk)) {
        if (!file.is_read) {
            report(scan, "The journal cannot be read from byte %" PRId64 " on: %s", file.from,
                   strerror(errno));
            continue;
        }
        struct journal_record record;
        for (int64_t at = 0; at < file.size; at += DISK_PAGE) {
            if (!heads_decode(journal, (file.from + at) / DISK_PAGE * JOURNAL_PAGE, chunk + at,
                              &record))
                continue;
            any = true;
            scan->least_size = max(scan->least_size, record.file_size);
            if (record.position < 0)
                scan->least_end = max(scan->least_end, min(record.size, scan->before));
            if (record.position >= scan->mark.start && record.position <= last)
                vec_push(&scan->records, record);
        }
    }
    /* A running broker may have made the file longer meanwhile. */
    fstat(journal->reading, &status);
    scan->file_size = status.st_size / DISK_PAGE * JOURNAL_PAGE;
    vec_sort(&scan->records, by_position);
    return any;
}

/* Whether every sector of the record has reached the disk. */
static bool is_whole(const struct journal *journal, const struct journal_scan *scan,
                     const struct journal_record *record, uint8_t *chunk)
{
    if (record->offset + record->size > scan->file_size)
        return false;
    for (struct chunks chunks = chunks_of(record); next_chunk(journal, &chunks, chunk);) {
        if (!chunks.is_read) {
            report(scan, "The journal's last record cannot be read: %s", strerror(errno));
            return true;
        }
        for (int64_t at = 0; at < chunks.size; at += DISK_SECTOR)
            if (!sector_has_stamp(chunk + at, record->stamp))
                return false;
    }
    return true;
}

static void check_sequence(const struct journal_scan *scan)
{
    int64_t expected = scan->mark.start;
    int64_t missing = 0;
    vec_each(record, &scan->records) {
        missing += record->position - expected;
        expected = record->position + record->size;
    }
    missing += max(max(scan->least_end, scan->torn.position) - expected, 0);
    if (scan->file_size < scan->least_size)
        report(scan, "The journal is cut short: it has %" PRId64 " bytes of %" PRId64,
               journal_disk_size(scan->file_size), journal_disk_size(scan->least_size));
    else if (missing != 0)
        report(scan, "The journal lacks %" PRId64 " bytes of its records",
               journal_disk_size(missing));
}

void journal_scan(const struct journal *journal, struct journal_scan *scan)
{
    uint8_t *chunk = allocate(CHUNK_SIZE);
    scan->least_size = scan->mark.file_size;
    scan->least_end = scan->mark.end;
    if (!find_heads(journal, scan, chunk))
        report(scan, "The journal is empty, overwritten, or that of another store or run");
    const struct journal_record *last = scan->records.count > 0 ? vec_last(&scan->records) : NULL;
    if (last && last->position >= scan->least_end &&
        (last->position >= scan->before || !is_whole(journal, scan, last, chunk))) {
        scan->torn = *last;
        scan->records.count--;
    }
    check_sequence(scan);
    free(chunk);
}

/* The last record may be in the page cache alone, even after a sync, if an earlier sync has failed.
 */
static enum err write_again(struct journal *journal, const struct journal_record *record,
                            struct error *error)
{
    struct chunks chunks = chunks_of(record);
    while (next_chunk(journal, &chunks, disk_chunk(journal))) {
        if (!chunks.is_read)
            return error_set(error, ERR_STORAGE, "Cannot read %s: %s", journal->path,
                             strerror(errno));
        TRY(disk_write(journal, chunks.from, chunks.size, error));
    }
    return OK;
}

enum err settle(struct journal *journal, struct error *error)
{
    TRY(write_again(journal, &journal->last, error));
    /* The next record takes the torn one's position, and perhaps not its place. */
    if (journal->torn.size > 0)
        TRY(write_blank_head(journal, journal->torn.offset, error));
    TRY(disk_sync(journal, error));
    journal->last.size = journal->torn.size = 0;
    return OK;
}

enum err journal_settle(struct journal *journal, const struct journal_scan *scan,
                        struct error *error)
{
    journal->last =
        scan->records.count > 0 ? *vec_last(&scan->records) : (struct journal_record){0};
    journal->torn = scan->torn;
    enum err err = settle(journal, error);
    return err == ERR_DISK_FULL ? OK : err;
}
