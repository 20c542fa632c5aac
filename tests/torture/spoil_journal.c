#include "tests/torture/spoil_journal.h"

#include "proto/message.h"
#include "storage/commit_record.h"
#include "storage/inspect/internal.h"
#include "storage/journal/internal.h"
#include "tests/support/folders.h"

void journal_spoiler_note_version(struct journal_spoiler *spoiler)
{
    static const uint8_t zeros[DISK_PAGE];
    struct buffer *file = folder_read(".", JOURNAL);
    size_t size = file ? file->capacity : 0;
    spoiler->now.count = spoiler->before.count = min(spoiler->now.count, size);
    for (size_t at = 0; at < size; at += DISK_PAGE) {
        if (at == spoiler->now.count) {
            vec_append(&spoiler->now, zeros, DISK_PAGE);
            vec_append(&spoiler->before, zeros, DISK_PAGE);
        }
        if (memcmp(spoiler->now.items + at, file->bytes + at, DISK_PAGE) == 0)
            continue;
        memcpy(spoiler->before.items + at, spoiler->now.items + at, DISK_PAGE);
        memcpy(spoiler->now.items + at, file->bytes + at, DISK_PAGE);
    }
    buffer_release(file);
}

struct survey {
    struct journal_spoiler *spoiler;
    const struct journal *journal;
    const struct journal_record *record;
    int64_t row;
};

static void note_entry(void *context, UNUSED const struct run *run, const struct entry *entry,
                       int64_t at)
{
    struct survey *survey = context;
    struct message message;
    struct error error;
    SCRATCH_ARENA(arena);
    int64_t data = survey->record->offset + at;
    uint8_t *bytes = arena_allocate(&arena, entry->info.size);
    cr_assert(journal_read(survey->journal, data, entry->info.size, bytes));
    cr_assert(message_parse(slice_of(bytes, entry->info.size), &arena, &message, &error) == OK);
    vec_push(&survey->spoiler->entries,
             (struct placed_entry){survey->row, data, entry->info.size,
                                   (int64_t)message.metadata->sequence_id});
    survey->row += ROW_SIZE;
}

static void on_finding(UNUSED void *context, const char *what)
{
    cr_assert(false, "The store is damaged to begin with: %s", what);
}

void journal_spoiler_survey(struct journal_spoiler *spoiler, const char *folder)
{
    struct inspection *inspection;
    struct error error;
    journal_spoiler_note_version(spoiler);
    cr_assert(inspection_open(folder, false,
                              &(struct inspection_listener){.on_finding = on_finding}, &inspection,
                              &error) == OK,
              "%s", error.message);
    const struct inspector *inspector = inspector_of(inspection);
    spoiler->mark = inspector->journal_scan.mark;
    vec_each(record, &inspector->journal_scan.records) {
        struct survey survey = {spoiler, inspector->journal, record,
                                record->offset + journal_body_at(record)};
        vec_push(&spoiler->records, *record);
        cr_assert(commit_record_each_entry(inspector->journal, record, note_entry, &survey));
    }
    cr_assert(spoiler->records.count > 1 && spoiler->entries.count > 0, "The journal is too empty");
    inspection_close(inspection);
}

void journal_spoiler_free(struct journal_spoiler *spoiler)
{
    vec_free(&spoiler->now);
    vec_free(&spoiler->before);
    vec_free(&spoiler->records);
    vec_free(&spoiler->entries);
    buffer_release(spoiler->foreign);
}

/* Picking */

static int64_t pick(struct journal_spoiler *spoiler, int64_t limit)
{
    return world_random(&spoiler->dice, limit);
}

/* Whether the spoil changes any of so many bytes at this offset of the journal's. */
static bool touches(const struct journal_spoil *spoil, int64_t offset, int64_t size)
{
    bool only_stamp = spoil->how == JOURNAL_FLIPPED && spoil->from % DISK_SECTOR >= JOURNAL_SECTOR;
    return !only_stamp && spoil->from <= journal_byte(offset + size - 1) &&
           spoil->to > journal_byte(offset);
}

static bool touches_summary(const struct journal_spoiler *spoiler,
                            const struct journal_spoil *spoil)
{
    vec_each(record, &spoiler->records)
        if (touches(spoil, record->offset + JOURNAL_HEADS, record->summary_size))
            return true;
    return false;
}

/* The last record gets more than its share. */
static const struct journal_record *pick_record(struct journal_spoiler *spoiler)
{
    return pick(spoiler, 5) == 0 ? vec_last(&spoiler->records)
                                 : &spoiler->records.items[pick(spoiler, spoiler->records.count)];
}

static int64_t pick_byte(struct journal_spoiler *spoiler)
{
    const struct journal_record *record = pick_record(spoiler);
    const struct placed_entry *entry =
        &spoiler->entries.items[pick(spoiler, spoiler->entries.count)];
    int64_t aim = pick(spoiler, 12);
    if (aim == 0)
        return pick(spoiler, spoiler->now.count);
    if (aim == 1)
        return journal_disk_size(record->offset + pick(spoiler, record->size)) + JOURNAL_SECTOR +
               pick(spoiler, DISK_SECTOR - JOURNAL_SECTOR);
    return journal_byte(aim == 2 ? record->offset + pick(spoiler, JOURNAL_HEADS)
                        : aim < 5
                            ? record->offset + JOURNAL_HEADS + pick(spoiler, record->summary_size)
                        : aim < 9 ? entry->row + pick(spoiler, ROW_SIZE)
                                  : entry->data + pick(spoiler, entry->size));
}

static struct journal_spoil pick_flip(struct journal_spoiler *spoiler)
{
    int64_t byte = pick_byte(spoiler);
    struct journal_spoil spoil = {HARM_MESSAGES, byte, byte + 1, JOURNAL_FLIPPED,
                                  1 + pick(spoiler, UINT8_MAX)};
    spoil.harm = touches_summary(spoiler, &spoil) ? HARM_FATAL : HARM_MESSAGES;
    return spoil;
}

static bool may_be_torn(const struct journal_spoiler *spoiler, const struct journal_record *record)
{
    return record == vec_last(&spoiler->records) && record->position >= spoiler->mark.end;
}

static struct journal_spoil pick_stale(struct journal_spoiler *spoiler)
{
    if (pick(spoiler, 8) == 0)
        return (struct journal_spoil){HARM_FATAL,
                                      .how = pick(spoiler, 2) ? JOURNAL_FOREIGN : JOURNAL_ZEROED};
    const struct journal_record *record = pick_record(spoiler);
    int64_t from =
        journal_disk_size(record->offset) + pick(spoiler, record->size / JOURNAL_PAGE) * DISK_PAGE;
    struct journal_spoil spoil = {.from = from, from + DISK_PAGE, JOURNAL_STALE};
    spoil.harm = may_be_torn(spoiler, record)       ? HARM_LAST_RECORD
                 : touches_summary(spoiler, &spoil) ? HARM_FATAL
                                                    : HARM_MESSAGES;
    return spoil;
}

/* The first page knows how long the file was before the last record. */
static enum harm harm_of_cut(const struct journal_spoiler *spoiler, int64_t length)
{
    int64_t whole = length / DISK_PAGE * JOURNAL_PAGE;
    const struct journal_record *lost = NULL;
    bool shows = length < DISK_SECTOR || spoiler->mark.file_size > whole;
    vec_each(record, &spoiler->records) {
        shows |= record->file_size > whole;
        lost = !lost && record->offset + record->size > whole ? record : lost;
    }
    if (!lost)
        return HARM_EITHER;
    return shows || lost->position < spoiler->mark.end ? HARM_FATAL : HARM_LAST_RECORD;
}

static struct journal_spoil pick_cut(struct journal_spoiler *spoiler)
{
    const struct journal_record *record = pick_record(spoiler);
    int64_t aim = pick(spoiler, 12);
    if (aim == 0)
        return (struct journal_spoil){HARM_FATAL, .how = JOURNAL_MISSING};
    int64_t length = aim == 1  ? 0
                     : aim < 4 ? pick(spoiler, spoiler->now.count)
                     : aim < 7 ? journal_byte(record->offset)
                               : journal_byte(record->offset + pick(spoiler, record->size));
    return (struct journal_spoil){harm_of_cut(spoiler, length), length, INT64_MAX,
                                  .how = JOURNAL_CUT};
}

struct journal_spoil journal_spoil_pick(struct journal_spoiler *spoiler, enum spoil_kind kind)
{
    return (kind == SPOIL_FLIP ? pick_flip : kind == SPOIL_STALE ? pick_stale : pick_cut)(spoiler);
}

void journal_spoil_apply(const struct journal_spoiler *spoiler, const struct journal_spoil *spoil,
                         const char *folder)
{
    if (spoil->how == JOURNAL_MISSING || spoil->how == JOURNAL_FOREIGN) {
        folder_write(folder, JOURNAL, spoil->how == JOURNAL_FOREIGN ? spoiler->foreign : NULL);
        return;
    }
    struct buffer *file =
        buffer_new(spoil->how == JOURNAL_CUT ? spoil->from : (int64_t)spoiler->now.count);
    memcpy(file->bytes, spoiler->now.items, file->capacity);
    if (spoil->how == JOURNAL_ZEROED)
        memset(file->bytes, 0, file->capacity);
    if (spoil->how == JOURNAL_FLIPPED)
        file->bytes[spoil->from] ^= spoil->mask;
    if (spoil->how == JOURNAL_STALE)
        memcpy(file->bytes + spoil->from, spoiler->before.items + spoil->from, DISK_PAGE);
    folder_write(folder, JOURNAL, file);
    buffer_release(file);
}

void journal_spoil_mark(const struct journal_spoiler *spoiler, const struct journal_spoil *spoil,
                        struct history *history)
{
    vec_each(entry, &spoiler->entries)
        if (touches(spoil, entry->row, ROW_SIZE) || touches(spoil, entry->data, entry->size))
            history->messages.items[entry->message].spoiled = true;
}
