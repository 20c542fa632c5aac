/* The data folder: one LMDB file, and the lock that keeps a second broker out. */
#pragma once

#include "base/error.h"
#include "storage/format/write_batch.h"

struct db;

/* Creates the folder and the store if need be. Refuses, untouched, a store that is in use, of a
 * newer format, or that has lost records of the broker's own. Any other owner that has lost some
 * gets a record of that. A store of an older format is checked whole, and must have no damage.
 *
 * A NULL `folder` gives a new store that is never synced. Its files lose their names at once, so
 * nothing else can open them, and they go with the process however that ends. */
enum err db_open(const char *folder, struct db **db, struct error *error);

void db_close(struct db *db);
const char *db_path(const struct db *db);

/* The format's version as db_open() found it. Opening never changes an older one, and the first
 * db_commit() replaces it by FORMAT_VERSION in the same transaction. */
int db_format(const struct db *db);

/* Whether a reader in another process, such as a backup, holds a snapshot. Any thread. */
bool db_is_pinned(const struct db *db);

/* Applies the batch whole, and returns once it is synced. One may run at a time, on any thread.
 * After ERR_DISK_FULL the store is as it was before, and can be written to again.
 *
 * The first, even of an empty batch, reads the trees that the start has left out, which are about
 * a 400th of the backlog. If they are damaged, it logs that and rebuilds them. So does the first
 * after a view has met a bad page. */
enum err db_commit(struct db *db, const struct write_batch *batch, struct error *error);

/* Replaces all that `to` holds by what `from` does, in one commit. Nothing else may be writing. */
enum err db_replace(struct db *to, struct db *from, struct error *error);

struct db_space {
    int64_t available; /* bytes that could still be written: free pages, and free disk */
    int64_t reserve;   /* of those, what is not for new messages */
    int64_t floor;     /* of that, what is for deleting alone, which takes free pages too */
    int64_t used;
    int64_t outside;    /* the free disk alone, which is all that another file can have */
    int64_t returnable; /* what db_return_space() would give back, or 0 if that is little */
};

/* Looks at the disk. This and the next two must not run beside a commit. */
struct db_space db_space(struct db *db);

/* Has the file system set aside three floors for the store, and what its free pages lack of
 * `needed` bytes. Another program that fills the disk then cannot take those. Returns the
 * space that the last commit, and this, have left. */
struct db_space db_allocate_ahead(struct db *db, int64_t needed);

/* One bounded step of giving the file system back what the store has beyond twice the latest
 * `needed`. Repeat it while it leaves `*more` set. Commits may come in between. The first step
 * makes an empty commit, and only that can fail, and never for a full disk. */
enum err db_return_space(struct db *db, bool *more, struct error *error);

/* Unmaps the pages that were read, so that they stop counting as resident. Any thread. */
void db_release_pages(struct db *db);

/* A snapshot for one thread. It is taken at the first read and pins old pages until released. */
struct db_view;

struct db_view *db_view_new(struct db *db);
void db_view_release(struct db_view *view);
void db_view_free(struct db_view *view);

/* The value lasts until the view is released. */
struct db_item {
    struct key key;
    struct slice value;
};

/* The first item of the table from `key` on, and the last one that has its `major`. Either
 * stops the process at a bad page, which only the index and the data can have. */
bool db_seek(struct db_view *view, struct key key, struct db_item *item);
bool db_last(struct db_view *view, enum table table, int64_t major, struct db_item *item);

/* Visits, in order, the records that share `major`. Fails at one that is damaged. */
enum err db_each_record(struct db_view *view, enum table table, int64_t major,
                        enum err (*visit)(void *context, int64_t minor, struct slice value,
                                          struct error *error),
                        void *context, struct error *error);

/* Copies part of a stream. False if any of it is missing, or is behind a bad page. */
bool db_read(struct db_view *view, enum table table, int64_t major, int64_t offset, size_t size,
             uint8_t *out);
