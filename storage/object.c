#include "storage/object.h"

#include "base/bytes.h"
#include "storage/internal.h"

#define MAGIC "GEMINGAO"
#define OBJECT_VERSION 1
#define HEADER_SIZE 64
#define VERIFY_STEP (8 * MIB)

struct upload {
    struct object_source source;
    struct db *db;
    const struct object *object;
    uint8_t header[HEADER_SIZE];
};

/* The size of the whole object, and not only of its entries. */
static int64_t object_size(const struct object *object)
{
    return HEADER_SIZE + object->size + (object->end - object->first) * ROW_SIZE;
}

static void header_encode(const struct object *object, uint8_t *header)
{
    uint8_t *at = mempcpy(header, MAGIC, strlen(MAGIC));
    bytes_put(&at, OBJECT_VERSION, 4);
    const int64_t fields[] = {object->ml_id, object->ledger_id, object->first,
                              object->end,   object->offset,    object->size};
    for (size_t i = 0; i < LENGTH(fields); i++)
        bytes_put(&at, fields[i], 8);
    bytes_put(&at, crc32c(0, header, HEADER_SIZE - 4), 4);
}

/* The view lasts for one part, so that a slow bucket pins no pages. */
static enum err read_source(const struct object_source *source, int64_t offset, size_t size,
                            uint8_t *out, struct error *error)
{
    const struct upload *upload = container_of(source, struct upload, source);
    const struct object *object = upload->object;
    int64_t rows_at = HEADER_SIZE + object->size;
    int64_t in_header = clamp(HEADER_SIZE - offset, 0, size);
    int64_t in_data = clamp(rows_at - offset, 0, size) - in_header;
    int64_t in_rows = (int64_t)size - in_header - in_data;
    if (in_header > 0)
        memcpy(out, upload->header + offset, in_header);

    struct db_view *view = db_view_new(upload->db);
    bool whole = (in_data == 0 || db_read(view, TABLE_DATA, object->ml_id,
                                          object->offset + offset + in_header - HEADER_SIZE,
                                          in_data, out + in_header)) &&
                 (in_rows == 0 || db_read(view, TABLE_INDEX, object->ml_id,
                                          object->first * ROW_SIZE + max(offset - rows_at, 0),
                                          in_rows, out + in_header + in_data));
    db_view_free(view);
    return whole ? OK
                 : error_set(error, ERR_NOT_FOUND,
                             "Ledger %" PRId64 " is not all in the store any more",
                             object->ledger_id);
}

static enum err verify(const struct upload *upload, int64_t offset, size_t size,
                       struct error *error)
{
    const struct object *object = upload->object;
    struct buffer *theirs;
    if (object->bucket->env->closing)
        return error_set(error, ERR_UNAVAILABLE, "The broker is stopping");
    TRY(object->bucket->driver->get(object->bucket, object->key.text, offset, size, &theirs,
                                    error));
    uint8_t *ours = allocate(size);
    enum err err = read_source(&upload->source, offset, size, ours, error);
    if (!err && memcmp(ours, theirs->bytes, size) != 0)
        err = error_set(error, ERR_STORAGE, "The object %s does not read back as it was written",
                        object->key.text);
    free(ours);
    buffer_release(theirs);
    return err;
}

/* An object is not read again until it is the only copy, so damage must not get into one. */
static enum err check_entries(struct db *db, const struct object *object, struct error *error)
{
    struct db_view *view = db_view_new(db);
    VEC(uint8_t) bytes = {0};
    struct entry entry = {.seq = object->first};
    for (int64_t unreleased = 0; entry.seq < object->end; entry.seq++) {
        if (!index_read(view, object->ml_id, entry.seq, &entry.info))
            break;
        vec_reserve(&bytes, entry.info.size);
        entry.data = slice_of(bytes.items, entry.info.size);
        if (!db_read(view, TABLE_DATA, object->ml_id, entry.info.offset, entry.info.size,
                     bytes.items) ||
            !entry_is_sound(&entry))
            break;
        unreleased = (unreleased + entry.info.size) % VERIFY_STEP;
        if (unreleased < entry.info.size)
            db_view_release(view);
    }
    vec_free(&bytes);
    db_view_free(view);
    if (entry.seq == object->end)
        return OK;
    error_format(error, ERR_STORAGE,
                 "A message with the ledger id %" PRId64 " does not match its checksum",
                 object->ledger_id);
    return damage_error(db_path(db), error->message, error);
}

enum err object_upload(struct store *store, const struct object *object, bool retry,
                       struct error *error)
{
    struct upload upload = {{object_size(object), read_source}, store->db, object, {0}};
    header_encode(object, upload.header);
    TRY(check_entries(store->db, object, error));
    TRY(object->bucket->driver->put(object->bucket, object->key.text, &upload.source, retry,
                                    error));
    for (int64_t offset = 0; offset < upload.source.size; offset += VERIFY_STEP)
        TRY(verify(&upload, offset, min(VERIFY_STEP, upload.source.size - offset), error));
    return OK;
}

enum err object_read(struct store *store, const struct object *object, int64_t from, int64_t to,
                     struct entry_queue *entries, struct error *error)
{
    VEC(struct entry) found = {0};
    struct db_view *view = db_view_new(store->db);
    for (struct entry entry = {.seq = from};
         entry.seq < to && index_read(view, object->ml_id, entry.seq, &entry.info); entry.seq++)
        vec_push(&found, entry);
    db_view_free(view);
    /* Salvage guesses the sizes of lost entries, so their fillers may reach beyond the object. */
    while (found.count > 1 && vec_last(&found)->info.offset + vec_last(&found)->info.size >
                                  object->offset + object->size)
        found.count--;
    if (found.count == 0)
        return damage_error(db_path(store->db),
                            "Its index row is missing or does not match its checksum", error);

    int64_t start = found.items[0].info.offset;
    size_t size = vec_last(&found)->info.offset + vec_last(&found)->info.size - start;
    struct buffer *bytes;
    if (object->bucket->driver->get(object->bucket, object->key.text,
                                    HEADER_SIZE + start - object->offset, size, &bytes,
                                    error) != OK) {
        vec_free(&found);
        return error->code;
    }
    vec_each(entry, &found) {
        entry->data =
            slice_part(slice_of_buffer(bytes, size), entry->info.offset - start, entry->info.size);
        if (!entry_is_sound(entry))
            break;
        slice_share(entry->data);
        entry_queue_push(entries, entry);
    }
    buffer_release(bytes);
    vec_free(&found);
    return entries->memory > 0
               ? OK
               : error_set(error, ERR_STORAGE,
                           "The object %s is damaged: it does not match its checksum",
                           object->key.text);
}
