/* Objects as files. One is written under another name, synced and then renamed. */
#include "storage/bucket/bucket.h"

#include "base/arena.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define STEP (4 * MIB)
#define UNFINISHED ".unfinished"

static enum err failure(const char *verb, const char *path, struct error *error)
{
    return error_set(error, ERR_UNAVAILABLE, "Cannot %s %s: %s", verb, path, strerror(errno));
}

static enum err write_all(int file, const uint8_t *bytes, size_t size, const char *path,
                          struct error *error)
{
    for (ssize_t written; size > 0; bytes += written, size -= written)
        if ((written = write(file, bytes, size)) < 0)
            return failure("write", path, error);
    return OK;
}

static enum err write_file(const struct bucket *bucket, const char *path,
                           const struct object_source *source, struct error *error)
{
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return failure("create", path, error);
    uint8_t *bytes = allocate(STEP);
    enum err err = OK;
    for (int64_t offset = 0; offset < source->size && !err; offset += STEP) {
        size_t size = min(STEP, source->size - offset);
        err = bucket->env->closing ? error_set(error, ERR_UNAVAILABLE, "The broker is stopping")
                                   : source->read(source, offset, size, bytes, error);
        err = err ? err : write_all(file, bytes, size, path, error);
    }
    if (!err && fsync(file) != 0)
        err = failure("sync", path, error);
    /* The file leaves the page cache, so that verifying it reads the disk. */
    platform_uncache(file);
    free(bytes);
    close(file);
    return err;
}

static enum err put(const struct bucket *bucket, const char *key,
                    const struct object_source *source, UNUSED bool retry, struct error *error)
{
    TRY(file_make_folders(bucket->folder, error));
    SCRATCH_ARENA(arena);
    const char *path = arena_format(&arena, "%s/%s", bucket->folder, key);
    const char *unfinished = arena_format(&arena, "%s" UNFINISHED, path);
    enum err err = write_file(bucket, unfinished, source, error);
    if (!err && rename(unfinished, path) != 0)
        err = failure("rename", unfinished, error);
    if (err)
        unlink(unfinished);
    return err ? err : file_sync_folder(bucket->folder, error);
}

static enum err get(const struct bucket *bucket, const char *key, int64_t offset, size_t size,
                    struct buffer **bytes, struct error *error)
{
    SCRATCH_ARENA(arena);
    const char *path = arena_format(&arena, "%s/%s", bucket->folder, key);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return failure("open", path, error);
    *bytes = buffer_new(size);
    enum err err = OK;
    for (size_t done = 0; done < size && !err;) {
        ssize_t got = pread(file, (*bytes)->bytes + done, size - done, offset + (int64_t)done);
        if (got <= 0)
            err = got < 0 ? failure("read", path, error)
                          : error_set(error, ERR_STORAGE, "%s is cut short", path);
        done += got;
    }
    close(file);
    if (err)
        buffer_release(*bytes);
    return err;
}

static enum err remove_files(const struct bucket *bucket, const char *key, struct error *error)
{
    static const char *const suffixes[] = {UNFINISHED, ""};
    SCRATCH_ARENA(arena);
    bool removed = false;
    for (size_t i = 0; i < LENGTH(suffixes); i++) {
        const char *path = arena_format(&arena, "%s/%s%s", bucket->folder, key, suffixes[i]);
        if (unlink(path) == 0)
            removed = true;
        else if (errno != ENOENT && errno != ENOTDIR)
            return failure("remove", path, error);
    }
    return removed ? file_sync_folder(bucket->folder, error) : OK;
}

const struct bucket_driver folder_driver = {put, get, remove_files};
