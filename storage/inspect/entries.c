/* Verifies one ledger's entries, and copies them. A lost entry leaves a filler under its number,
 * which no subscription is sent, so the others keep their ids and cursors keep their meaning. */
#include "storage/inspect/internal.h"

#include "base/bytes.h"
#include "base/text.h"

/* Consumers pass over the one, and replicators over the other. */
#define FILLER_FLAGS (ENTRY_MARKER | ENTRY_REPLICATED)

#define PROGRESS_STEP (4 * MIB)

struct pass {
    struct surveyor *surveyor;
    struct survey_ledger *ledger;
    size_t next_in_intake;
    int64_t block_number; /* of `rows`, which has zeros for what is missing */
    uint8_t rows[ROWS_PER_BLOCK][ROW_SIZE];
    VEC(uint8_t) bytes;
    struct survey_range lost; /* and not yet reported */

    struct copied_stream index, data;
    bool any;
    struct entry_info last; /* that was written, as entry `next - 1` */
    int64_t next;
};

/* Reading */

static const struct entry *in_intake(struct pass *pass, int64_t seq)
{
    const struct survey_ledger *ledger = pass->ledger;
    while (pass->next_in_intake > 0 && ledger->intake.items[pass->next_in_intake - 1].seq >= seq)
        pass->next_in_intake--;
    for (; pass->next_in_intake < ledger->intake.count; pass->next_in_intake++) {
        const struct entry *entry = &ledger->intake.items[pass->next_in_intake];
        if (entry->seq >= seq)
            return entry->seq == seq ? entry : NULL;
    }
    return NULL;
}

static bool in_index(struct pass *pass, int64_t seq, struct entry_info *info)
{
    const struct scan *scan = &pass->surveyor->scan;
    int64_t id = pass->ledger->id;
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
    const struct entry *waiting = in_intake(pass, seq);
    if (waiting)
        *info = waiting->info;
    return waiting || in_index(pass, seq, info);
}

void survey_each_row(struct survey *survey, struct survey_ledger *ledger,
                     void (*visit)(void *context, int64_t seq, const struct entry_info *info),
                     void *context)
{
    struct pass pass = {surveyor_of(survey), ledger, .block_number = -1};
    struct entry_info info;
    for (int64_t seq = ledger->first; seq < ledger->end; seq++)
        if (find_row(&pass, seq, &info))
            visit(context, seq, &info);
}

static bool read_folded(struct pass *pass, struct entry *entry)
{
    vec_reserve(&pass->bytes, entry->info.size);
    entry->data = slice_of(pass->bytes.items, entry->info.size);
    return scan_read_stream(&pass->surveyor->scan, TABLE_DATA, pass->ledger->id, entry->info.offset,
                            entry->info.size, pass->bytes.items) &&
           entry_is_sound(entry);
}

static struct survey_range index_extent(const struct surveyor *surveyor, int64_t id)
{
    struct scan_range blocks = scan_range(&surveyor->scan, TABLE_INDEX, id);
    struct survey_range rows = {0, 0};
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
            belongs = scan_read(&surveyor->scan, block->offset + i * ROW_SIZE, ROW_SIZE, row) &&
                      row_decode(id, first + i, row, &info);
        if (belongs)
            rows = (struct survey_range){rows.end > 0 ? rows.first : first, first + count};
    }
    return rows;
}

void survey_find_end(struct surveyor *surveyor, struct survey_ledger *ledger)
{
    ledger->end = max(ledger->end, index_extent(surveyor, ledger->id).end);
    if (ledger->intake.count > 0)
        ledger->end = max(ledger->end, vec_last(&ledger->intake)->seq + 1);
    ledger->first = min(ledger->first, ledger->end);
}

/* Reporting */

static struct short_text id_of(const struct survey_ledger *ledger, int64_t seq)
{
    const struct segment *segment = ledger->segments.items;
    while (segment < vec_last(&ledger->segments) && segment[1].first <= seq)
        segment++;
    return text_short("%" PRId64 ":%" PRId64, segment->id, seq - segment->first);
}

static void report_lost(struct pass *pass)
{
    const struct survey_ledger *ledger = pass->ledger;
    struct survey *survey = &pass->surveyor->survey;
    int64_t count = pass->lost.end - pass->lost.first;
    if (count > 0 && ledger->compacted)
        survey_report(survey, "Lost %" PRId64 " of the compacted entries of %s", count,
                      ledger->name);
    else if (count == 1)
        survey_report(survey, "Lost message %s of %s", id_of(ledger, pass->lost.first).text,
                      ledger->name);
    else if (count > 1)
        survey_report(survey, "Lost messages %s to %s of %s: %" PRId64 " entries",
                      id_of(ledger, pass->lost.first).text, id_of(ledger, pass->lost.end - 1).text,
                      ledger->name, count);
    pass->lost = (struct survey_range){0};
}

static void lose(struct pass *pass, int64_t first, int64_t end)
{
    if (first < pass->ledger->first) {
        survey_report(&pass->surveyor->survey, "The last index row of %s is lost",
                      pass->ledger->name);
        return;
    }
    if (pass->lost.end != first || pass->lost.end == 0) {
        report_lost(pass);
        pass->lost.first = first;
    }
    pass->lost.end = end;
}

static void count_entry(struct surveyor *surveyor, const struct entry_info *info)
{
    const struct survey_listener *listener = &surveyor->listener;
    surveyor->survey.bytes += info->size;
    surveyor->done_bytes += info->size;
    if (listener->on_progress && surveyor->done_bytes % PROGRESS_STEP < info->size)
        listener->on_progress(listener->context, "messages",
                              min(surveyor->done_bytes, surveyor->total_bytes),
                              surveyor->total_bytes);
}

/* Writing */

static int64_t end_offset(const struct pass *pass)
{
    return pass->last.offset + pass->last.size;
}

/* Nothing refers to the numbers of a compacted ledger, and its readers take no fillers. So there
 * the entries close up. */
static void write_entry(struct pass *pass, struct entry entry, bool local)
{
    if (pass->ledger->compacted) {
        entry.seq = pass->next;
        entry.info.offset = end_offset(pass);
    }
    uint8_t row[ROW_SIZE];
    row_encode(pass->ledger->id, entry.seq, &entry.info, row);
    copy_bytes(pass->surveyor, &pass->index, entry.seq * ROW_SIZE, row, ROW_SIZE);
    if (local)
        copy_bytes(pass->surveyor, &pass->data, entry.info.offset, entry.data.data,
                   entry.info.size);
    pass->any = true;
    pass->last = entry.info;
    pass->next = entry.seq + 1;
}

static bool is_local(const struct pass *pass, int64_t seq)
{
    return seq >= max(pass->ledger->first, pass->ledger->local_first);
}

static void write_filler(struct pass *pass, int64_t seq, struct entry_info info)
{
    static const uint8_t zeros[KIB];
    if (pass->ledger->compacted)
        return;
    info.flags = FILLER_FLAGS;
    info.txn = info.deliver_at_ms = info.checksum = 0;
    for (int64_t left = info.size; left > 0; left -= KIB)
        info.checksum = crc32c(info.checksum, zeros, min(left, KIB));
    write_entry(pass, (struct entry){seq, info, {0}}, is_local(pass, seq));
}

/* Rows from `first` up to `end` are gone. Their fillers take up the bytes as far as `next`, which
 * is NULL at the ledger's end, so that offloaded objects still line up. */
static void fill_gap(struct pass *pass, int64_t first, int64_t end, const struct entry_info *next)
{
    lose(pass, first, end);
    if (!pass->any && !pass->ledger->compacted) {
        first = next ? end : end - 1;
        pass->ledger->first = max(pass->ledger->first, first);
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

static bool is_offloaded(const struct survey_ledger *ledger, int64_t seq)
{
    vec_each(range, &ledger->offloaded)
        if (seq >= range->first && seq < range->end)
            return true;
    return false;
}

static bool find_bytes(struct pass *pass, struct entry *entry)
{
    struct entry_info folded;
    const struct entry *waiting = in_intake(pass, entry->seq);
    if (!waiting || !entry_is_sound(waiting))
        return read_folded(pass, entry);
    /* Once it is folded, the broker reads that copy. */
    if (in_index(pass, entry->seq, &folded) && !read_folded(pass, entry))
        survey_report(&pass->surveyor->survey,
                      "Message %s of %s is damaged, but the intake has a sound copy",
                      id_of(pass->ledger, entry->seq).text, pass->ledger->name);
    entry->data = waiting->data;
    return true;
}

static void visit(struct pass *pass, struct entry entry)
{
    struct survey *survey = &pass->surveyor->survey;
    const struct survey_ledger *ledger = pass->ledger;
    bool local = is_local(pass, entry.seq);
    bool has_object = entry.info.flags == FILLER_FLAGS || is_offloaded(ledger, entry.seq);
    if (local ? !find_bytes(pass, &entry) : entry.seq >= ledger->first && !has_object) {
        lose(pass, entry.seq, entry.seq + 1);
        write_filler(pass, entry.seq, entry.info);
        return;
    }
    if (local)
        count_entry(pass->surveyor, &entry.info);
    else if (entry.seq >= ledger->first)
        survey->offloaded_bytes += entry.info.size;
    if (entry.seq >= ledger->first && !ledger->compacted && !(entry.info.flags & ENTRY_MARKER))
        survey->messages += entry.info.messages;
    write_entry(pass, entry, local);
}

/* What a start would stumble over, though no entry need be lost by it. */
static void check_streams(struct pass *pass, int64_t end)
{
    struct surveyor *surveyor = pass->surveyor;
    const struct survey_ledger *ledger = pass->ledger;
    struct survey_range rows = index_extent(surveyor, ledger->id);
    struct scan_range index = scan_range(&surveyor->scan, TABLE_INDEX, ledger->id);
    struct entry_info info;
    bool whole =
        index.count == 0 || (rows.end > 0 && in_index(pass, rows.end - 1, &info) &&
                             index.items[index.count - 1].minor == (rows.end - 1) / ROWS_PER_BLOCK);
    for (int64_t seq = rows.end; seq < ledger->end && whole; seq++)
        whole = in_intake(pass, seq);
    vec_each(entry, &ledger->intake)
        whole &= entry->seq >= rows.end || entry->seq < ledger->first ||
                 in_index(pass, entry->seq, &info);
    if (!whole)
        survey_report(&surveyor->survey, "The end of the index of %s is damaged", ledger->name);

    struct scan_range data = scan_range(&surveyor->scan, TABLE_DATA, ledger->id);
    if (data.count == 0)
        return;
    const struct scan_item *last = &data.items[data.count - 1];
    uint8_t block[FOUR_PAGES];
    if (last->size > sizeof(block) ||
        !scan_read(&surveyor->scan, last->offset, last->size, block) ||
        !data_ends_by(last->minor, slice_of(block, last->size), end))
        survey_report(&surveyor->survey,
                      "The data of %s goes on past its index. Its newest messages may be lost",
                      ledger->name);
}

void survey_entries(struct surveyor *surveyor, struct survey_ledger *ledger)
{
    struct pass pass = {surveyor, ledger, .block_number = -1,
                        .index = {.table = TABLE_INDEX, .major = ledger->id},
                        .data = {.table = TABLE_DATA, .major = ledger->id}};
    /* Even when all is trimmed, the last row says where the ledger ends. */
    int64_t expected = max(min(ledger->first, ledger->end - 1), 0);
    int64_t offset = 0;
    for (struct entry entry = {.seq = expected}; entry.seq < ledger->end; entry.seq++) {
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
    if (expected < ledger->end)
        fill_gap(&pass, expected, ledger->end, NULL);
    report_lost(&pass);
    check_streams(&pass, offset);

    /* The next append carries on in the last block, so that must be there. */
    copy_bytes(surveyor, &pass.data, end_offset(&pass), NULL, 0);
    copy_end_stream(surveyor, &pass.data);
    copy_end_stream(surveyor, &pass.index);
    if (ledger->compacted)
        ledger->end = pass.next;
    vec_free(&pass.bytes);
}
