#include "storage/lmdb/folder.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "storage/lmdb/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STORE "geminga.mdb"

char *folder_store_path(const char *folder)
{
    return text_format("%s/" STORE, folder);
}

/* In doubt the folder counts as having a store, so that none is created over it. */
bool folder_has_store(const char *folder)
{
    struct stat status;
    SCRATCH_TEXT(path) = folder_store_path(folder);
    bool absent = lstat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
    return !absent;
}

/* LMDB needs its map to show what it has written, and a lock that all who share the file obey. */
static enum err check_file_system(const char *folder, struct error *error)
{
    struct file_system kind = platform_file_system(folder);
    if (kind.name && kind.remote)
        return error_set(error, ERR_STORAGE,
                         "The data folder %s is on %s, where a store can be damaged. Put it on a "
                         "local disk, or use --ephemeral",
                         folder, kind.name);
    /* Sandboxes and rootless containers have sound disks of these kinds. */
    if (kind.name)
        log_warn("The data folder %s is on %s. If that is a folder shared with a virtual machine, "
                 "such as a bind mount of Docker Desktop, the store can be damaged. Use a named "
                 "volume",
                 folder, kind.name);
    return OK;
}

/* A store holds messages and credentials, and one that was copied may have lost its mode. */
static enum err prepare_file(const char *folder, const char *name, struct error *error)
{
    struct stat status;
    SCRATCH_TEXT(path) = text_format("%s/%s", folder, name);
    enum err err = file_check_writable(path, error);
    if (!err && stat(path, &status) == 0 && status.st_mode & S_IRWXO)
        chmod(path, status.st_mode & (S_IRWXU | S_IRWXG));
    return err;
}

enum err folder_prepare(const char *folder, struct error *error)
{
    TRY(file_make_folders(folder, error));
    TRY(file_check_writable(folder, error));
    TRY(check_file_system(folder, error));
    TRY(prepare_file(folder, STORE, error));
    TRY(prepare_file(folder, JOURNAL_FILE, error));
    return prepare_file(folder, STORE "-lock", error);
}

/* LMDB's own lock lets a second process in. This one is on the folder itself, since a lock file
 * that somebody removes as stale keeps nobody out. Returns an errno. */
static int take_lock(const char *folder, int mode, int *lock)
{
    *lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int failure = *lock < 0 || flock(*lock, mode | LOCK_NB) != 0 ? errno : 0;
    if (failure && *lock >= 0) {
        close(*lock);
        *lock = -1;
    }
    return failure;
}

static enum err cannot_lock(const char *folder, int failure, struct error *error)
{
    if (failure == EWOULDBLOCK)
        return error_set(error, ERR_STORAGE,
                         "The data folder %s is in use by another broker, or by `geminga store`",
                         folder);
    return error_set(error, ERR_STORAGE, "Cannot lock the data folder %s: %s", folder,
                     strerror(failure));
}

enum err folder_lock(const char *folder, int *lock, struct error *error)
{
    int failure = take_lock(folder, LOCK_EX, lock);
    return failure ? cannot_lock(folder, failure, error) : OK;
}

/* Pins */

struct pin {
    int lock;
    MDB_env *env;
    MDB_txn *txn;
};

/* LMDB reads only the headers for this, which the running broker has checked. */
static enum err join_readers(const char *folder, struct pin *pin, struct error *error)
{
    SCRATCH_TEXT(path) = folder_store_path(folder);
    SCRATCH_TEXT(readers) = text_format("%s-lock", path);
    /* Without the right to write the readers' file, LMDB may go on with no lock at all. */
    int status = access(readers, W_OK) == 0 ? lmdb_open(path, MDB_RDONLY, &pin->env) : errno;
    if (status == 0)
        status = mdb_txn_begin(pin->env, NULL, MDB_RDONLY, &pin->txn);
    if (status == ENOENT)
        return cannot_lock(folder, EWOULDBLOCK, error);
    if (status != 0)
        return error_set(error, ERR_STORAGE, "Cannot join the broker that is using %s: %s", folder,
                         status == EAGAIN ? "it has the same process id as this one. Run this "
                                            "inside the broker's container"
                                          : mdb_strerror(status));
    return OK;
}

enum err folder_pin(const char *folder, struct pin **pin, struct error *error)
{
    *pin = NEW(struct pin);
    int failure = take_lock(folder, LOCK_SH, &(*pin)->lock);
    enum err err = failure == EWOULDBLOCK ? join_readers(folder, *pin, error)
                   : failure              ? cannot_lock(folder, failure, error)
                                          : OK;
    if (err) {
        pin_release(*pin);
        *pin = NULL;
    }
    return err;
}

bool pin_has_broker(const struct pin *pin)
{
    return pin->txn;
}

void pin_release(struct pin *pin)
{
    if (pin->txn)
        mdb_txn_abort(pin->txn);
    if (pin->env)
        mdb_env_close(pin->env);
    if (pin->lock >= 0)
        close(pin->lock);
    free(pin);
}

/* Drafts */

static char *draft_path(const char *folder)
{
    return text_format("%s/" STORE ".draft", folder);
}

void folder_remove_draft(const char *folder)
{
    SCRATCH_TEXT(path) = draft_path(folder);
    unlink(path);
}

enum err db_open_draft(const char *folder, struct db **draft, struct error *error)
{
    *draft = db_new(draft_path(folder));
    folder_remove_draft(folder);
    enum err err = db_map_new(*draft, MDB_NOSYNC | MDB_NOLOCK, error);
    if (err) {
        db_discard(*draft);
        *draft = NULL;
    }
    return err;
}

enum err db_publish(struct db *draft, struct error *error)
{
    SCRATCH_TEXT(copy) = text_copy(draft->path);
    const char *folder = dirname(copy);
    SCRATCH_TEXT(path) = folder_store_path(folder);
    SCRATCH_TEXT(readers) = text_format("%s-lock", path);
    /* The readers' file has the old commit number, which a lingering reader would keep in force. */
    unlink(readers);
    int status = mdb_env_sync(draft->env, true);
    if (status == 0 && rename(draft->path, path) != 0)
        status = errno;
    enum err err = status == 0 ? file_sync_folder(folder, error)
                               : error_set(error, ERR_STORAGE, "Cannot write %s: %s", path,
                                           mdb_strerror(status));
    db_discard(draft);
    return err;
}

void db_discard(struct db *draft)
{
    unlink(draft->path);
    db_close(draft);
}
