#include "storage/inspect/internal.h"

#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

#define SKIPPED_IDS 1000000
#define LONGEST_REMAINS 256

void survey_report(struct survey *survey, const char *format, ...)
{
    const struct survey_listener *listener = &surveyor_of(survey)->listener;
    char what[16 * KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof(what), format, arguments);
    va_end(arguments);
    survey->findings++;
    listener->on_finding(listener->context, what);
}

int64_t survey_new_id(struct survey *survey)
{
    struct surveyor *surveyor = surveyor_of(survey);
    surveyor->header.last_id += surveyor->skipped_ids ? 1 : SKIPPED_IDS;
    surveyor->skipped_ids = true;
    /* The id may be a segment's, and later segments must follow it. */
    surveyor->header.last_segment_id = 0;
    return surveyor->header.last_id;
}

struct slice survey_value(struct surveyor *surveyor, const struct scan_item *item)
{
    if (!item->sound)
        return (struct slice){0};
    uint8_t *value = arena_allocate(&surveyor->values, item->size);
    return scan_read(&surveyor->scan, item->offset, item->size, value)
               ? slice_of(value, item->size - CHECKSUM_SIZE)
               : (struct slice){0};
}

void survey_note_id(struct survey *survey, int64_t id)
{
    struct header_record *header = &surveyor_of(survey)->header;
    header->last_id = max(header->last_id, id);
}

void survey_add_record(struct survey *survey, int64_t kind, int64_t id, struct slice value)
{
    survey_note_id(survey, id);
    value.data = (const uint8_t *)arena_text(&surveyor_of(survey)->values, (const char *)value.data,
                                             value.size);
    vec_push(&survey->records, (struct survey_record){kind, id, .value = value});
}

static struct slice remains_of(struct surveyor *surveyor, const struct scan_item *item)
{
    if (item->sound || item->size <= CHECKSUM_SIZE || item->size > LONGEST_REMAINS)
        return (struct slice){0};
    uint8_t *bytes = arena_allocate(&surveyor->values, item->size);
    return slice_of(bytes,
                    scan_read(&surveyor->scan, item->offset, item->size, bytes) ? item->size : 0);
}

bool survey_record_was(const struct survey_record *record, struct slice mended)
{
    return scan_would_accept((struct key){TABLE_RECORDS, record->kind, record->id}, mended);
}

static void load_records(struct surveyor *surveyor)
{
    bool has_header = false;
    vec_each(item, &surveyor->scan.items[TABLE_RECORDS]) {
        struct slice value = survey_value(surveyor, item);
        if (item->major == KIND_HEADER && item->minor == 0)
            has_header = header_record_take(value, &surveyor->header);
        else
            vec_push(&surveyor->survey.records,
                     (struct survey_record){item->major, item->minor, value,
                                            remains_of(surveyor, item)});
    }

    int64_t highest = 0;
    for (enum table table = 0; table <= TABLE_CURSORS; table++)
        vec_each(item, &surveyor->scan.items[table])
            if (item->sound)
                highest = max(highest, item->minor);
    if (highest > surveyor->header.last_id ||
        (!has_header && surveyor->scan.items[TABLE_RECORDS].count))
        survey_report(&surveyor->survey, "The record of the last id is lost or out of date");
    survey_note_id(&surveyor->survey, highest);
}

static void on_damage(void *survey, const char *what)
{
    survey_report(survey, "%s", what);
}

static void on_progress(void *survey, int64_t done_bytes)
{
    const struct surveyor *surveyor = surveyor_of(survey);
    int64_t total_bytes = surveyor->scan.file_size;
    if (surveyor->listener.on_progress)
        surveyor->listener.on_progress(surveyor->listener.context, "pages",
                                       min(done_bytes, total_bytes), total_bytes);
}

static enum err load(struct surveyor *surveyor, bool exclusive, struct error *error)
{
    if (!folder_has_store(surveyor->folder))
        return error_set(error, ERR_NOT_FOUND, "There is no store at %s", surveyor->path);
    TRY(exclusive ? folder_lock(surveyor->folder, &surveyor->lock, error)
                  : folder_pin(surveyor->folder, &surveyor->pin, error));
    TRY(scan_open(&surveyor->scan, error));
    surveyor->survey.file_size = surveyor->scan.file_size;
    vec_each(block, &surveyor->scan.items[TABLE_DATA])
        surveyor->total_bytes += block->size;
    load_records(surveyor);
    survey_load_ledgers(surveyor);
    survey_load_intake(surveyor);
    map_each(struct survey_ledger, ledger, &surveyor->survey.ledgers)
        survey_find_end(surveyor, ledger);
    return OK;
}

enum err survey_open(const char *folder, bool exclusive, const struct survey_listener *listener,
                     struct survey **survey, struct error *error)
{
    struct surveyor *surveyor = allocate(sizeof(*surveyor));
    *survey = &surveyor->survey;
    *surveyor = (struct surveyor){
        .listener = *listener,
        .folder = text_copy(folder),
        .path = folder_store_path(folder),
        .lock = -1,
    };
    surveyor->scan = (struct scan){surveyor->path, on_damage, *survey, on_progress, .file = -1};
    enum err err = load(surveyor, exclusive, error);
    if (err) {
        survey_close(*survey);
        *survey = NULL;
    }
    return err;
}

void survey_close(struct survey *survey)
{
    struct surveyor *surveyor = surveyor_of(survey);
    vec_free(&survey->records);
    map_clear(&survey->ledgers, survey_ledger_free);
    scan_close(&surveyor->scan);
    if (surveyor->pin)
        pin_release(surveyor->pin);
    if (surveyor->lock >= 0)
        close(surveyor->lock);
    seqset_clear(&surveyor->deleted);
    arena_free(&surveyor->values);
    free(surveyor->folder);
    free(surveyor->path);
    free(surveyor);
}
