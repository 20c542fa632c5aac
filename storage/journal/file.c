/* The journal's file as the system sees it. */
#include "storage/journal/internal.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "storage/format/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_CACHED (32 * MIB)

char *journal_path_in(const char *folder)
{
    return text_format("%s/" JOURNAL_FILE, folder);
}

static enum err failed(const struct journal *journal, const char *action, struct error *error)
{
    enum err code = errno == ENOSPC || errno == EDQUOT ? ERR_DISK_FULL
                    : errno == ENOENT                  ? ERR_NOT_FOUND
                                                       : ERR_STORAGE;
    return error_set(error, code, "Cannot %s %s: %s", action, journal->path, strerror(errno));
}

/* The journal takes over `path`. */
static struct journal *journal_new(char *path)
{
    struct journal *journal = NEW(struct journal);
    journal->path = path;
    journal->reading = journal->writing = -1;
    INVARIANT(getentropy(&journal->salt, sizeof(journal->salt)) == 0 &&
              getentropy(&journal->nonce, sizeof(journal->nonce)) == 0);
    journal->salt |= 1; /* A salt of 0 stands for no journal. */
    return journal;
}

static enum err close_if_failed(struct journal **journal, enum err err)
{
    if (err) {
        journal_close(*journal);
        *journal = NULL;
    }
    return err;
}

static enum err open_for_writing(struct journal *journal, int flags, struct error *error)
{
    TRY(file_check_writable(journal->path, error));
    journal->writing = open(journal->path, O_WRONLY | O_CLOEXEC | flags, 0600);
    if (journal->writing < 0)
        return failed(journal, "open", error);
    platform_bypass_cache(journal->writing);
    journal->synced = true;
    return OK;
}

static enum err open_for_reading(struct journal *journal, struct error *error)
{
    journal->reading = open(journal->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return journal->reading < 0 ? failed(journal, "open", error) : OK;
}

static enum err write_first_page(struct journal *journal, struct error *error)
{
    TRY(write_blank_head(journal, 0, error));
    return disk_sync(journal, error);
}

static enum err create_in(struct journal *journal, const char *folder, const char *like,
                          struct error *error)
{
    unlink(journal->path);
    TRY(open_for_writing(journal, O_CREAT | O_EXCL, error));
    TRY(open_for_reading(journal, error));
    TRY(file_take_after(journal->path, like, error));
    TRY(write_first_page(journal, error));
    return file_sync_folder(folder, error);
}

static enum err create_nameless(struct journal *journal, struct error *error)
{
    journal->writing = mkostemp(journal->path, O_CLOEXEC);
    if (journal->writing < 0)
        return failed(journal, "create", error);
    enum err err = open_for_reading(journal, error);
    unlink(journal->path);
    return err ?: write_first_page(journal, error);
}

enum err journal_create(const char *folder, const char *like, struct journal **journal,
                        struct error *error)
{
    *journal = journal_new(folder ? journal_path_in(folder) : file_temporary_pattern());
    return close_if_failed(journal, folder ? create_in(*journal, folder, like, error)
                                           : create_nameless(*journal, error));
}

static enum err reopen(struct journal *journal, bool writable, struct error *error)
{
    TRY(open_for_reading(journal, error));
    return writable ? open_for_writing(journal, 0, error) : OK;
}

enum err journal_open(const char *folder, int64_t salt, bool writable, struct journal **journal,
                      struct error *error)
{
    *journal = journal_new(journal_path_in(folder));
    (*journal)->salt = salt;
    return close_if_failed(journal, reopen(*journal, writable, error));
}

void journal_close(struct journal *journal)
{
    if (journal->reading >= 0)
        close(journal->reading);
    if (journal->writing >= 0)
        close(journal->writing);
    if (journal->chunk)
        munmap(journal->chunk, CHUNK_SIZE);
    free(journal->path);
    free(journal);
}

void journal_remove(const char *folder)
{
    SCRATCH_TEXT(path) = journal_path_in(folder);
    unlink(path);
}

void journal_set_aside(const char *folder)
{
    struct stat status;
    SCRATCH_TEXT(path) = journal_path_in(folder);
    SCRATCH_TEXT(old) = text_format("%s.old", path);
    if (stat(path, &status) == 0 && status.st_size > journal_disk_size(JOURNAL_FIRST_SIZE) &&
        rename(path, old) == 0)
        log_warn("The store does not need the journal beside it, which is now %s. Remove that, "
                 "unless it belongs to a store that was moved away",
                 old);
    else
        unlink(path);
}

void journal_give_back(const struct journal *journal, int64_t offset, int64_t end)
{
    platform_punch_hole(journal->writing, journal_disk_size(offset),
                        journal_disk_size(end - offset));
}

const char *journal_path(const struct journal *journal)
{
    return journal->path;
}

int64_t journal_salt(const struct journal *journal)
{
    return journal->salt;
}

bool disk_read(const struct journal *journal, int64_t offset, size_t size, uint8_t *out)
{
    return file_read_at(journal->reading, offset, size, out);
}

void journal_spare_the_cache(struct journal *journal, int64_t size)
{
    if (journal->synced && atomic_fetch_add(&journal->cached, size) >= MOST_CACHED) {
        atomic_store(&journal->cached, 0);
        platform_uncache(journal->reading);
    }
}

uint8_t *disk_chunk(struct journal *journal)
{
    journal->chunk = journal->chunk ?: platform_map_huge(CHUNK_SIZE);
    INVARIANT(journal->chunk);
    return journal->chunk;
}

enum err disk_write(struct journal *journal, int64_t offset, size_t size, struct error *error)
{
    return file_write_at(journal->writing, offset, size, journal->chunk)
               ? OK
               : failed(journal, "write to", error);
}

enum err disk_sync(struct journal *journal, struct error *error)
{
    return !journal->synced || platform_sync_data(journal->writing)
               ? OK
               : failed(journal, "write to", error);
}
