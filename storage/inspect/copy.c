/* Writes what an inspection finds sound into a draft, which becomes a store once all is in it. */
#include "storage/inspect/internal.h"

#include "base/file.h"

#include <sys/stat.h>
#include <unistd.h>

#define BATCH_BYTES (16 * MIB)
#define BLOCKS_AT_ONCE 64

static void flush(struct inspector *inspector)
{
    bool unwanted = inspector->copy == COPY_IF_SOUND && inspector->inspection.findings > 0;
    if (inspector->draft &&
        (unwanted || db_commit(inspector->draft, &inspector->batch, &inspector->failure) != OK)) {
        db_discard(inspector->draft);
        inspector->draft = NULL;
    }
    write_batch_free(&inspector->batch);
    inspector->batch = (struct write_batch){0};
    inspector->batch_bytes = 0;
}

void copy_account(struct inspector *inspector, int64_t bytes)
{
    inspector->batch_bytes += bytes;
    if (inspector->batch_bytes >= BATCH_BYTES)
        flush(inspector);
}

void copy_record(struct inspector *inspector, struct key key, struct slice value)
{
    if (!inspector->draft)
        return;
    memcpy(write_batch_put(&inspector->batch, key, value.size), value.data, value.size);
    copy_account(inspector, value.size);
}

static void write_waiting(struct inspector *inspector, struct copied_stream *stream)
{
    size_t size = stream->waiting.count;
    if (size == 0)
        return;
    write_batch_extend(&inspector->batch, stream->table, stream->major, stream->offset);
    memcpy(write_batch_reserve(&inspector->batch, size), stream->waiting.items, size);
    stream->offset += size;
    stream->waiting.count = 0;
    copy_account(inspector, size);
}

static void append(struct inspector *inspector, struct copied_stream *stream, const uint8_t *bytes,
                   int64_t size)
{
    int64_t full = BLOCKS_AT_ONCE * block_size(stream->table);
    for (int64_t done = 0, part; done < size; done += part) {
        part = min(size - done, full - stream->waiting.count);
        vec_reserve(&stream->waiting, part);
        uint8_t *space = stream->waiting.items + stream->waiting.count;
        if (bytes)
            memcpy(space, bytes + done, part);
        else
            memset(space, 0, part);
        stream->waiting.count += part;
        if ((int64_t)stream->waiting.count == full)
            write_waiting(inspector, stream);
    }
}

void copy_bytes(struct inspector *inspector, struct copied_stream *stream, int64_t offset,
                const uint8_t *bytes, int64_t size)
{
    if (!inspector->draft)
        return;
    if (!stream->begun)
        stream->offset = offset - offset % block_size(stream->table);
    stream->begun = true;
    append(inspector, stream, NULL, offset - stream->offset - (int64_t)stream->waiting.count);
    append(inspector, stream, bytes, size);
}

void copy_end_stream(struct inspector *inspector, struct copied_stream *stream)
{
    write_waiting(inspector, stream);
    vec_free(&stream->waiting);
}

static enum err claim_folder(const struct inspector *inspector, const char *to, int *lock,
                             struct error *error)
{
    if (access(to, F_OK) != 0) {
        TRY(file_make_folders(to, error));
        TRY(file_take_after(to, inspector->folder, error));
    }
    /* A folder's having a store explains more than its being locked. */
    if (!folder_has_store(to))
        TRY(folder_lock(to, lock, error));
    if (folder_has_store(to))
        return error_set(error, ERR_CONFLICT, "%s has a store already. Name a new folder", to);
    return OK;
}

/* The rename would replace the link, and leave the old store where it is with all its space. */
static enum err refuse_link(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        return error_set(error, ERR_CONFLICT,
                         "%s is a symbolic link. Name the folder that holds the file", path);
    return OK;
}

/* A copy is as private as its original, and a broker that could open the one can open the other. */
static enum err open_draft(struct inspector *inspector, const char *to, int *lock,
                           struct error *error)
{
    INVARIANT(to || inspector->lock >= 0);
    TRY(to ? claim_folder(inspector, to, lock, error) : refuse_link(inspector->path, error));
    TRY(db_open_draft(to ? to : inspector->folder, &inspector->draft, error));
    enum err err = file_take_after(db_path(inspector->draft), inspector->path, error);
    if (err)
        db_discard(inspector->draft);
    return err;
}

static enum err run(struct inspector *inspector, const char *to, struct error *error)
{
    inspection_finish_managed_ledgers(inspector);
    vec_each(record, &inspector->inspection.records)
        if (record->value.data)
            copy_record(inspector, (struct key){TABLE_RECORDS, record->kind, record->id},
                        record->value);
    if (inspector->inspection.findings > 0)
        inspection_new_id(&inspector->inspection);
    header_record_put(&inspector->batch, inspector->header);
    flush(inspector);

    if (inspector->draft) {
        TRY(db_publish(inspector->draft, error));
        journal_remove(to ?: inspector->folder);
        return OK;
    }
    if (inspector->failure.code)
        *error = inspector->failure;
    return inspector->failure.code;
}

enum err inspection_finish(struct inspection *inspection, enum inspection_copy copy, const char *to,
                           struct error *error)
{
    struct inspector *inspector = inspector_of(inspection);
    int lock = -1;
    inspector->copy = copy;
    enum err err = copy == COPY_NOTHING ? OK : open_draft(inspector, to, &lock, error);
    if (!err)
        err = run(inspector, to, error);
    if (lock >= 0)
        close(lock);
    return err;
}
