/* The journal's file: records that each take one write and one flush. docs/storage.md has the
 * format.
 *
 *     record:  two copies of its head | summary | body | zeros, up to a whole page
 *
 * The head has a checksum of the summary, and the body must check itself. Each sector ends with its
 * record's stamp, which tells a write that was torn from one that was damaged later. Offsets and
 * sizes leave the stamps out. Every call here blocks. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

#define JOURNAL_SECTOR 504
#define JOURNAL_PAGE (8 * (int64_t)JOURNAL_SECTOR)
#define JOURNAL_HEADS 112

/* The first page is the file's own, and takes no record. */
#define JOURNAL_FIRST_SIZE JOURNAL_PAGE

/* What a checkpoint knows of the journal. */
struct journal_mark {
    int64_t salt;      /* 0 if there is no journal */
    int64_t start;     /* the records before this position are not needed */
    int64_t end;       /* those before this one have been synced, and their changes applied */
    int64_t file_size; /* at that point */
};

struct journal_record {
    int64_t position; /* the size of all the records before it, which gives their order */
    int64_t offset, size;
    int64_t file_size; /* before it was written */
    int64_t summary_size;
    uint32_t summary_checksum, stamp;
    bool is_noted; /* in the first page, as proof of all records before it */
};

/* Where the record's body begins, counted from its start. */
static inline int64_t journal_body_at(const struct journal_record *record)
{
    return JOURNAL_HEADS + record->summary_size;
}

/* What so many bytes take of the disk. */
static inline int64_t journal_disk_size(int64_t size)
{
    return size / JOURNAL_SECTOR * 512;
}

struct journal;

/* The path of the folder's journal, which the caller frees. */
char *journal_path_in(const char *folder);

/* Makes an empty journal, durably, in place of any that the folder has. It is as private as the
 * file `like`. A NULL `folder` gives one that has no name and is never synced. */
enum err journal_create(const char *folder, const char *like, struct journal **journal,
                        struct error *error);

/* Opens the journal that has this salt. A missing file is ERR_NOT_FOUND. */
enum err journal_open(const char *folder, int64_t salt, bool writable, struct journal **journal,
                      struct error *error);

void journal_close(struct journal *journal);

/* Takes the name from the folder's journal, if it has one. */
void journal_remove(const char *folder);

/* For a journal that the store does not name. One that has had records is renamed and logged, since
 * it may belong to a store that was moved away. */
void journal_set_aside(const char *folder);

const char *journal_path(const struct journal *journal);
int64_t journal_salt(const struct journal *journal);

/* Writes the record that the ring has placed, and then `padding` zeros, and returns once all that
 * is synced. The content is the pieces, of which the first begins with the summary. One thread at a
 * time may write. */
enum err journal_write(struct journal *journal, struct journal_record record, int64_t padding,
                       const struct slice *pieces, size_t count, struct error *error);

/* Gives the disk under a part without records back. It counts as a write. */
void journal_give_back(const struct journal *journal, int64_t offset, int64_t end);

/* Reads on any thread. False, with errno set, if the bytes are missing or unreadable. */
bool journal_read(const struct journal *journal, int64_t offset, size_t size, uint8_t *out);

/* Has the system fetch the bytes from `offset` up to the offset that it returns. */
int64_t journal_read_ahead(const struct journal *journal, int64_t offset);

/* Counts bytes that were read once and for all, on any thread, and now and then drops them from the
 * page cache. The same few pages then serve again, and later writes have none to clear away. */
void journal_spare_the_cache(struct journal *journal, int64_t size);

/* Finding the records again */

struct journal_scan {
    /* Set by the caller. Records from `before` on count as never written, unless the mark has them.
     * A broker may be writing those. */
    struct journal_mark mark;
    int64_t before;
    void (*on_damage)(void *context, const char *what);
    void *context;

    VEC(struct journal_record) records; /* in order, from the mark's start on */
    struct journal_record torn;         /* the write that was interrupted, if it has a size */
    int64_t file_size;
    int64_t least_size, least_end; /* by what the heads and the mark have known */
};

/* Reads the whole file. Only the last write can be torn, so any other gap goes to `on_damage`. */
void journal_scan(const struct journal *journal, struct journal_scan *scan);

/* Makes what a scan has found true for good, so that writing can go on. On a disk too full even to
 * overwrite, that is left to the next write. */
enum err journal_settle(struct journal *journal, const struct journal_scan *scan,
                        struct error *error);
