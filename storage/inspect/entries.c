/* Verifies one managed ledger's entries, and copies them. A lost entry leaves a filler under its
 * number, which no subscription is sent, so the others keep their ids and cursors keep their
 * meaning. */
#include "storage/inspect/internal.h"

#include "base/bytes.h"

/* Consumers pass over a marker, and replicators over an entry that has been replicated. */
#define FILLER_FLAGS (ENTRY_MARKER | ENTRY_REPLICATED)

#define PROGRESS_STEP (4 * MIB)

struct pass {
    struct inspector *inspector;
    struct inspected_ml *ml;
    int64_t folded;       /* the broker looks for the entries before it in the streams */
    int64_t block_number; /* of `rows`, which has zeros for what is missing */
    uint8_t rows[ROWS_PER_BLOCK][ROW_SIZE];
    VEC(uint8_t) bytes;
    struct inspection_range lost; /* and not yet reported */

    struct copied_stream index, data;
    bool any;
    struct entry_info last; /* that was written, as entry `next - 1` */
    int64_t next;
};

/* Reading */

static const struct recent_entry *find_recent(const struct inspected_ml *ml, int64_t seq)
{
    const struct recent_entry *entries = ml->recent.items;
    size_t place = bisect(at, 0, ml->recent.count, entries[at].entry.seq < seq);
    return place < ml->recent.count && entries[place].entry.seq == seq ? &entries[place] : NULL;
}

static bool in_index(struct pass *pass, int64_t seq, struct entry_info *info)
{
    const struct scan *scan = &pass->inspector->scan;
    int64_t id = pass->ml->id;
    uint8_t *row = pass->rows[seq % ROWS_PER_BLOCK];
    if (pass->block_number != seq / ROWS_PER_BLOCK &&
        scan_read_stream(scan, TABLE_INDEX, id, (seq - seq % ROWS_PER_BLOCK) * ROW_SIZE,
                         sizeof(pass->rows), pass->rows[0]))
        pass->block_number = seq / ROWS_PER_BLOCK;
    if (pass->block_number != seq / ROWS_PER_BLOCK) {
        pass->block_number = -1;
        if (!scan_read_stream(scan, TABLE_INDEX, id, seq * ROW_SIZE, ROW_SIZE, row))
            return false;
    }
    return row_decode(id, seq, row, info) && info->size > 0;
}

static bool find_row(struct pass *pass, int64_t seq, struct entry_info *info)
{
    const struct recent_entry *recent = find_recent(pass->ml, seq);
    if (recent)
        *info = recent->entry.info;
    return recent || in_index(pass, seq, info);
}

void inspection_each_row(struct inspection *inspection, struct inspected_ml *ml,
                         void (*visit)(void *context, int64_t seq, const struct entry_info *info),
                         void *context)
{
    struct pass pass = {inspector_of(inspection), ml, .block_number = -1};
    struct entry_info info;
    for (int64_t seq = ml->first; seq < ml->end; seq++)
        if (find_row(&pass, seq, &info))
            visit(context, seq, &info);
}

static bool read_folded(struct pass *pass, struct entry *entry)
{
    vec_reserve(&pass->bytes, entry->info.size);
    entry->data = slice_of(pass->bytes.items, entry->info.size);
    return scan_read_stream(&pass->inspector->scan, TABLE_DATA, pass->ml->id, entry->info.offset,
                            entry->info.size, pass->bytes.items) &&
           entry_is_sound(entry);
}

static bool read_recent(struct pass *pass, const struct recent_entry *recent, struct entry *entry)
{
    entry->data = recent->entry.data;
    if (entry->data.data)
        return entry_is_sound(entry);
    vec_reserve(&pass->bytes, entry->info.size);
    entry->data = slice_of(pass->bytes.items, entry->info.size);
    return journal_read(pass->inspector->journal, recent->offset, entry->info.size,
                        pass->bytes.items) &&
           entry_is_sound(entry);
}

static struct inspection_range index_extent(const struct inspector *inspector, int64_t id)
{
    struct scan_range blocks = scan_range(&inspector->scan, TABLE_INDEX, id);
    struct inspection_range rows = {0, 0};
    for (const struct scan_item *block = blocks.items; block < blocks.items + blocks.count;
         block++) {
        uint8_t row[ROW_SIZE];
        struct entry_info info;
        if (block->minor < 0 || block->minor >= LAST_BLOCK)
            continue;
        int64_t first = block->minor * ROWS_PER_BLOCK;
        int64_t count = min(block->size / ROW_SIZE, ROWS_PER_BLOCK);
        /* A block that follows on needs no proof that it belongs. */
        bool belongs = first == rows.end;
        for (int64_t i = 0; i < count && !belongs; i++)
            belongs = scan_read(&inspector->scan, block->offset + i * ROW_SIZE, ROW_SIZE, row) &&
                      row_decode(id, first + i, row, &info);
        if (belongs)
            rows = (struct inspection_range){rows.end > 0 ? rows.first : first, first + count};
    }
    return rows;
}

void inspection_find_end(struct inspector *inspector, struct inspected_ml *ml)
{
    int64_t folded = index_extent(inspector, ml->id).end;
    ml->end = max(ml->end, folded);
    if (ml->recent.count > 0)
        ml->end = max(ml->end, vec_last(&ml->recent)->entry.seq + 1);
    /* What lies between the streams and the journal was trimmed. */
    if (ml->rebuilt && ml->recent.count > 0 && ml->recent.items[0].entry.seq > folded)
        ml->first = ml->recent.items[0].entry.seq;
    ml->first = min(ml->first, ml->end);
}

/* Reporting */

static struct short_text id_of(const struct inspected_ml *ml, int64_t seq)
{
    const struct ledger *ledger = ml->ledgers.items;
    while (ledger < vec_last(&ml->ledgers) && ledger[1].first <= seq)
        ledger++;
    return text_short("%" PRId64 ":%" PRId64, ledger->id, seq - ledger->first);
}

static void report_lost(struct pass *pass)
{
    const struct inspected_ml *ml = pass->ml;
    struct inspection *inspection = &pass->inspector->inspection;
    int64_t count = pass->lost.end - pass->lost.first;
    if (count > 0 && ml->compacted)
        inspection_report(inspection, "Lost %" PRId64 " of the compacted entries of %s", count,
                          ml->name);
    else if (count == 1)
        inspection_report(inspection, "Lost message %s of %s", id_of(ml, pass->lost.first).text,
                          ml->name);
    else if (count > 1)
        inspection_report(inspection, "Lost messages %s to %s of %s: %" PRId64 " entries",
                          id_of(ml, pass->lost.first).text, id_of(ml, pass->lost.end - 1).text,
                          ml->name, count);
    pass->lost = (struct inspection_range){0};
}

static void lose(struct pass *pass, int64_t first, int64_t end)
{
    if (pass->lost.end != first || pass->lost.end == 0) {
        report_lost(pass);
        pass->lost.first = first;
    }
    pass->lost.end = end;
}

static void count_entry(struct inspector *inspector, struct inspected_ml *ml,
                        const struct entry_info *info)
{
    const struct inspection_listener *listener = &inspector->listener;
    ml->bytes += info->size;
    inspector->done_bytes += info->size;
    if (listener->on_progress && inspector->done_bytes % PROGRESS_STEP < info->size)
        listener->on_progress(listener->context, "messages",
                              min(inspector->done_bytes, inspector->total_bytes),
                              inspector->total_bytes);
}

/* Writing */

static int64_t end_offset(const struct pass *pass)
{
    return pass->last.offset + pass->last.size;
}

/* The entries of a compacted managed ledger close up, since nothing refers to their numbers and its
 * readers take no fillers. */
static void write_entry(struct pass *pass, struct entry entry, bool local)
{
    if (pass->ml->compacted) {
        entry.seq = pass->next;
        entry.info.offset = end_offset(pass);
    }
    uint8_t row[ROW_SIZE];
    row_encode(pass->ml->id, entry.seq, &entry.info, row);
    copy_bytes(pass->inspector, &pass->index, entry.seq * ROW_SIZE, row, ROW_SIZE);
    if (local)
        copy_bytes(pass->inspector, &pass->data, entry.info.offset, entry.data.data,
                   entry.info.size);
    struct mark mark = {entry.seq, entry.info.offset, entry.info.messages_before};
    if (!pass->any)
        pass->ml->record.first = mark;
    if (!local)
        pass->ml->record.local_offset = mark.offset + entry.info.size;
    pass->any = true;
    pass->last = entry.info;
    pass->next = entry.seq + 1;
}

static bool is_local(const struct pass *pass, int64_t seq)
{
    return seq >= pass->ml->local_first;
}

static void write_filler(struct pass *pass, int64_t seq, struct entry_info info)
{
    static const uint8_t zeros[KIB];
    if (pass->ml->compacted)
        return;
    info.flags = FILLER_FLAGS;
    info.txn = info.deliver_at_ms = info.checksum = 0;
    for (int64_t left = info.size; left > 0; left -= KIB)
        info.checksum = crc32c(info.checksum, zeros, min(left, KIB));
    write_entry(pass, (struct entry){seq, info, {0}}, is_local(pass, seq));
}

/* Rows from `first` up to `end` are gone. Their fillers take up the bytes as far as `next`, which
 * is NULL at the managed ledger's end, so that offloaded objects still line up. */
static void fill_gap(struct pass *pass, int64_t first, int64_t end, const struct entry_info *next)
{
    lose(pass, first, end);
    if (!pass->any && !pass->ml->compacted) {
        first = next ? end : end - 1;
        pass->ml->first = max(pass->ml->first, first);
    }
    for (int64_t seq = first; seq < end; seq++) {
        struct entry_info info = pass->last;
        info.offset = max(end_offset(pass), seq);
        info.size = next ? clamp((next->offset - info.offset) / (end - seq), 1, INT32_MAX) : 1;
        info.messages_before += info.messages;
        info.messages = 1;
        write_filler(pass, seq, info);
    }
}

/* The pass */

static bool is_offloaded(const struct inspected_ml *ml, int64_t seq)
{
    vec_each(range, &ml->offloaded)
        if (seq >= range->first && seq < range->end)
            return true;
    return false;
}

/* Once an entry is folded, the broker reads the folded copy. */
static bool find_bytes(struct pass *pass, struct entry *entry)
{
    struct entry_info info;
    const struct recent_entry *recent = find_recent(pass->ml, entry->seq);
    if (recent && entry->seq >= pass->folded)
        return read_recent(pass, recent, entry);
    if ((!recent || in_index(pass, entry->seq, &info)) && read_folded(pass, entry))
        return true;
    if (!recent || !read_recent(pass, recent, entry))
        return read_folded(pass, entry);
    inspection_report(&pass->inspector->inspection,
                      "Message %s of %s is damaged, but has a sound copy from before the crash",
                      id_of(pass->ml, entry->seq).text, pass->ml->name);
    return true;
}

static void visit(struct pass *pass, struct entry entry)
{
    struct inspection *inspection = &pass->inspector->inspection;
    const struct inspected_ml *ml = pass->ml;
    bool local = is_local(pass, entry.seq);
    bool has_object = entry.info.flags == FILLER_FLAGS || is_offloaded(ml, entry.seq);
    if (local ? !find_bytes(pass, &entry) : !has_object) {
        lose(pass, entry.seq, entry.seq + 1);
        write_filler(pass, entry.seq, entry.info);
        return;
    }
    if (local)
        count_entry(pass->inspector, pass->ml, &entry.info);
    else
        inspection->offloaded_bytes += entry.info.size;
    if (!ml->compacted && !(entry.info.flags & ENTRY_MARKER))
        inspection->messages += entry.info.messages;
    write_entry(pass, entry, local);
}

/* Reports the damage that a migration would stumble over, though no entry need be lost by it. */
static void check_format_1(struct pass *pass)
{
    struct inspector *inspector = pass->inspector;
    const struct inspected_ml *ml = pass->ml;
    struct inspection_range rows = index_extent(inspector, ml->id);
    struct scan_range index = scan_range(&inspector->scan, TABLE_INDEX, ml->id);
    struct entry_info info;
    bool whole =
        index.count == 0 || (rows.end > 0 && in_index(pass, rows.end - 1, &info) &&
                             index.items[index.count - 1].minor == (rows.end - 1) / ROWS_PER_BLOCK);
    for (int64_t seq = rows.end; seq < ml->end && whole; seq++)
        whole = find_recent(ml, seq);
    if (!whole)
        inspection_report(&inspector->inspection, "The end of the index of %s is damaged",
                          ml->name);

    struct scan_range data = scan_range(&inspector->scan, TABLE_DATA, ml->id);
    if (data.count == 0)
        return;
    const struct scan_item *last = &data.items[data.count - 1];
    uint8_t block[FOUR_PAGES];
    if (last->size > sizeof(block) ||
        !scan_read(&inspector->scan, last->offset, last->size, block) ||
        !data_ends_by(last->minor, slice_of(block, last->size), end_offset(pass)))
        inspection_report(&inspector->inspection,
                          "The data of %s goes on past its index. Its newest messages may be lost",
                          ml->name);
}

/* An empty row that stands before the first entry. In format 1, only a managed ledger's last row
 * tells where it ends when all is trimmed. */
static struct entry_info row_before_first(struct pass *pass)
{
    const struct inspected_ml *ml = pass->ml;
    struct mark mark =
        ml->rebuilt && ml->first == ml->streams.end.seq ? ml->streams.end : ml->record.first;
    struct entry_info row;
    if (pass->inspector->scan.format == 1 && ml->first == ml->end && ml->end > 0 &&
        find_row(pass, ml->end - 1, &row))
        return row;
    return (struct entry_info){.offset = mark.offset, .messages_before = mark.messages};
}

/* Sets the managed ledger's two records to what has been copied. */
static void describe_copy(struct pass *pass)
{
    struct inspected_ml *ml = pass->ml;
    const struct entry_info *last = &pass->last;
    struct managed_ledger_record *record = &ml->record;
    struct mark end = {ml->end, end_offset(pass), last->messages_before + last->messages};
    if (!pass->any)
        record->first = end;
    record->local_first = ml->local_first;
    record->last_stored_ms = max(record->last_stored_ms, last->stored_ms);
    record->last_publish_ms = max(record->last_publish_ms, last->publish_ms);
    ml->streams = (struct streams_record){
        end, .first_index_block = record->first.seq / ROWS_PER_BLOCK,
        .first_data_block = max(record->first.offset, record->local_offset) / FOUR_PAGES};
}

void inspection_entries(struct inspector *inspector, struct inspected_ml *ml)
{
    bool is_format_1 = inspector->scan.format == 1;
    int64_t rows_end = index_extent(inspector, ml->id).end;
    struct pass pass = {inspector,
                        ml,
                        is_format_1 ? rows_end : ml->streams.end.seq,
                        .block_number = -1,
                        .next = ml->first,
                        .index = {.table = TABLE_INDEX, .major = ml->id},
                        .data = {.table = TABLE_DATA, .major = ml->id}};
    if (rows_end > pass.folded)
        inspection_report(&inspector->inspection,
                          "The record of where %s ends is lost or out of date", ml->name);
    pass.folded = max(pass.folded, rows_end);
    pass.last = row_before_first(&pass);
    ml->record.local_offset = 0;
    int64_t expected = ml->first;
    int64_t offset = 0;
    for (struct entry entry = {.seq = expected}; entry.seq < ml->end; entry.seq++) {
        if (!find_row(&pass, entry.seq, &entry.info))
            continue;
        int64_t gap = entry.seq - expected;
        if (offset > 0 &&
            (gap > 0 ? entry.info.offset < offset + gap : entry.info.offset != offset))
            continue;
        if (gap > 0)
            fill_gap(&pass, expected, entry.seq, &entry.info);
        visit(&pass, entry);
        expected = entry.seq + 1;
        offset = entry.info.offset + entry.info.size;
    }
    if (expected < ml->end)
        fill_gap(&pass, expected, ml->end, NULL);
    report_lost(&pass);
    if (is_format_1)
        check_format_1(&pass);

    copy_end_stream(inspector, &pass.data);
    copy_end_stream(inspector, &pass.index);
    if (ml->compacted)
        ml->end = pass.next;
    describe_copy(&pass);
    vec_free(&pass.bytes);
}
