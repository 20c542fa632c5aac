/* Writes what a survey finds sound into a draft, which becomes a store once all is in it. */
#include "storage/inspect/internal.h"

#include "base/file.h"

#include <sys/stat.h>
#include <unistd.h>

#define BATCH_BYTES (16 * MIB)
#define BLOCKS_AT_ONCE 64

static void flush(struct surveyor *surveyor)
{
    bool unwanted = surveyor->copy == COPY_IF_SOUND && surveyor->survey.findings > 0;
    if (surveyor->draft &&
        (unwanted || db_commit(surveyor->draft, &surveyor->batch, &surveyor->failure) != OK)) {
        db_discard(surveyor->draft);
        surveyor->draft = NULL;
    }
    write_batch_free(&surveyor->batch);
    surveyor->batch = (struct write_batch){0};
    surveyor->batch_bytes = 0;
}

void copy_account(struct surveyor *surveyor, int64_t bytes)
{
    surveyor->batch_bytes += bytes;
    if (surveyor->batch_bytes >= BATCH_BYTES)
        flush(surveyor);
}

void copy_record(struct surveyor *surveyor, struct key key, struct slice value)
{
    if (!surveyor->draft)
        return;
    memcpy(write_batch_put(&surveyor->batch, key, value.size), value.data, value.size);
    copy_account(surveyor, value.size);
}

static void write_waiting(struct surveyor *surveyor, struct copied_stream *stream)
{
    size_t size = stream->waiting.count;
    if (size == 0)
        return;
    write_batch_extend(&surveyor->batch, stream->table, stream->major, stream->offset);
    memcpy(write_batch_reserve(&surveyor->batch, size), stream->waiting.items, size);
    stream->offset += size;
    stream->waiting.count = 0;
    copy_account(surveyor, size);
}

static void append(struct surveyor *surveyor, struct copied_stream *stream, const uint8_t *bytes,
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
            write_waiting(surveyor, stream);
    }
}

void copy_bytes(struct surveyor *surveyor, struct copied_stream *stream, int64_t offset,
                const uint8_t *bytes, int64_t size)
{
    if (!surveyor->draft)
        return;
    if (!stream->begun)
        stream->offset = offset - offset % block_size(stream->table);
    stream->begun = true;
    append(surveyor, stream, NULL, offset - stream->offset - (int64_t)stream->waiting.count);
    append(surveyor, stream, bytes, size);
}

void copy_end_stream(struct surveyor *surveyor, struct copied_stream *stream)
{
    write_waiting(surveyor, stream);
    vec_free(&stream->waiting);
}

static enum err claim_folder(const struct surveyor *surveyor, const char *to, int *lock,
                             struct error *error)
{
    if (access(to, F_OK) != 0) {
        TRY(file_make_folders(to, error));
        TRY(file_take_after(to, surveyor->folder, error));
    }
    /* That it has a store explains more than that it is locked. */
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
static enum err open_draft(struct surveyor *surveyor, const char *to, int *lock,
                           struct error *error)
{
    INVARIANT(to || surveyor->lock >= 0);
    TRY(to ? claim_folder(surveyor, to, lock, error) : refuse_link(surveyor->path, error));
    TRY(db_open_draft(to ? to : surveyor->folder, &surveyor->draft, error));
    enum err err = file_take_after(db_path(surveyor->draft), surveyor->path, error);
    if (err)
        db_discard(surveyor->draft);
    return err;
}

static enum err run(struct surveyor *surveyor, struct error *error)
{
    survey_finish_ledgers(surveyor);
    vec_each(record, &surveyor->survey.records)
        if (record->value.data)
            copy_record(surveyor, (struct key){TABLE_RECORDS, record->kind, record->id},
                        record->value);
    if (surveyor->survey.findings > 0)
        survey_new_id(&surveyor->survey);
    header_record_put(&surveyor->batch, surveyor->header);
    flush(surveyor);

    if (surveyor->draft)
        return db_publish(surveyor->draft, error);
    if (surveyor->failure.code)
        *error = surveyor->failure;
    return surveyor->failure.code;
}

enum err survey_finish(struct survey *survey, enum survey_copy copy, const char *to,
                       struct error *error)
{
    struct surveyor *surveyor = surveyor_of(survey);
    int lock = -1;
    surveyor->copy = copy;
    enum err err = copy == COPY_NOTHING ? OK : open_draft(surveyor, to, &lock, error);
    if (!err)
        err = run(surveyor, error);
    if (lock >= 0)
        close(lock);
    return err;
}
