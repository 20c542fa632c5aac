#include "broker/search/source.h"

/* Returns the compacted ledger if the walk takes its entries, or else NULL. */
static struct managed_ledger *kept_of(const struct source *source)
{
    return source->course->order == BY_PUBLISH_TIME ? topic_compaction(source->topic)->kept.ml
                                                    : NULL;
}

/* Returns the first place in the compacted ledger whose original is `seq` or later. That is mostly
 * next to the last result. */
static int64_t kept_place(struct source *source, struct managed_ledger *kept, int64_t seq)
{
    int64_t near = source->kept_place - 2;
    bool is_before = near > 0 && near < managed_ledger_committed(kept) &&
                     managed_ledger_info(kept, near).origin < seq;
    return source->kept_place = managed_ledger_search(kept, is_before ? near : 0, BY_ORIGIN, seq);
}

/* Returns -1 for a place that the compacted ledger does not have. */
static int64_t kept_seq(struct managed_ledger *kept, int64_t place)
{
    return place >= 0 && place < managed_ledger_committed(kept)
               ? managed_ledger_info(kept, place).origin
               : -1;
}

/* The range */

static int64_t find_time(const struct source *source, int64_t time_ms)
{
    struct managed_ledger *ml = topic_ml(source->topic);
    if (time_ms == NEVER)
        return managed_ledger_committed(ml);
    return source->course->order == BY_PUBLISH_TIME
               ? topic_find_time(source->topic, time_ms)
               : managed_ledger_search(ml, managed_ledger_first(ml), BY_STORED_TIME, time_ms);
}

static void resume(struct source *source)
{
    const struct course *course = source->course;
    const struct place *after = &course->after;
    int64_t ml_id = managed_ledger_id(topic_ml(source->topic));
    int64_t seq = ml_id == after->ml_id
                      ? after->seq + course->newest_first
                      : find_time(source, after->time_ms + (ml_id < after->ml_id));
    if (course->newest_first)
        source->end = min(source->end, seq);
    else
        source->from = max(source->from, seq);
    if (course->one_entry)
        source->end = min(source->end, after->seq + 1);
}

void source_open(struct source *source)
{
    struct managed_ledger *ml = topic_ml(source->topic), *kept = kept_of(source);
    source->from = find_time(source, source->course->from_ms);
    source->end = find_time(source, source->course->end_ms);
    if (source->course->resumes)
        resume(source);
    source->from = min(source->from, source->end);

    int64_t first = managed_ledger_first(ml);
    struct mark from = managed_ledger_mark(ml, max(source->from, first));
    struct mark end = managed_ledger_mark(ml, max(source->end, first));
    source->from_index = from.messages;
    source->end_index = end.messages;
    source->counts->total_bytes += end.offset - from.offset;
    if (kept && source->from < first)
        source->counts->total_bytes +=
            managed_ledger_offset(kept, kept_place(source, kept, min(source->end, first))) -
            managed_ledger_offset(kept, kept_place(source, kept, source->from));
}

/* Counts the messages before `index` that were still to come. */
static void miss_before(struct source *source, int64_t index)
{
    int64_t missed = max(min(index, source->end_index) - source->from_index, 0);
    source->counts->missed += missed;
    source->from_index += missed;
}

/* Returns the seq of the next entry, which may lie outside the range. */
static int64_t next_seq(struct source *source)
{
    struct managed_ledger *kept = kept_of(source);
    int64_t first = managed_ledger_first(topic_ml(source->topic));
    if (source->course->newest_first)
        return source->end > first ? source->end - 1
               : kept              ? kept_seq(kept, kept_place(source, kept, source->end) - 1)
                                   : -1;
    if (source->from >= first)
        return source->from;
    int64_t seq = kept ? kept_seq(kept, kept_place(source, kept, source->from)) : -1;
    return seq < 0 ? first : min(seq, first);
}

bool source_advance(struct source *source)
{
    if (!source->topic)
        return false;
    struct managed_ledger *ml = topic_ml(source->topic);
    miss_before(source, managed_ledger_mark(ml, managed_ledger_first(ml)).messages);
    struct pick *head = &source->head;
    int64_t seq = next_seq(source);
    if (seq < source->from || seq >= source->end || !source_describe(source, seq, head))
        return false;
    if (source->course->newest_first) {
        source->end = seq;
        source->end_index = head->compacted ? source->from_index : head->index;
    } else {
        source->from = seq + 1;
        source->from_index =
            head->compacted ? source->from_index : head->index + head->info.messages;
    }
    return true;
}

bool source_describe(struct source *source, int64_t seq, struct pick *pick)
{
    struct managed_ledger *ml = topic_ml(source->topic), *kept = kept_of(source);
    bool trimmed = seq < managed_ledger_first(ml);
    if (trimmed && (!kept || kept_seq(kept, kept_place(source, kept, seq)) != seq))
        return false;
    struct entry_info info =
        trimmed ? managed_ledger_info(kept, source->kept_place) : managed_ledger_info(ml, seq);
    *pick = (struct pick){
        .origin = &source->origin,
        .place = {source->course->order == BY_STORED_TIME ? info.stored_ms : info.publish_ms,
                  managed_ledger_id(ml), seq, 0},
        .position = managed_ledger_position(ml, seq),
        .info = info,
        .index = !trimmed                  ? info.messages_before
                 : info.flags & ENTRY_COPY ? info.origin_index
                                           : -1,
        .txn = trimmed || info.txn == 0 ? TXN_NONE
                                        : txn_buffer_state_at(topic_txn_buffer(source->topic), seq),
        .compacted = trimmed,
    };
    return true;
}

/* Reading */

bool source_is_remote(const struct source *source, int64_t seq)
{
    struct managed_ledger *ml = source->topic ? topic_ml(source->topic) : NULL;
    return ml && seq >= managed_ledger_first(ml) && seq < managed_ledger_local_first(ml);
}

static void open_cursor(struct source *source)
{
    struct managed_ledger *ml = topic_ml(source->topic);
    struct cursor *cursor = source->cursor = cursor_create(ml, managed_ledger_first(ml), false);
    cursor->wanted = SEQ_NONE;
    cursor->on_readable = source->wake;
    cursor->owner = source->owner;
    source->view = (struct compacted_view){(struct compaction *)topic_compaction(source->topic),
                                           cursor, .raw_from = SEQ_NONE};
}

enum reading source_read(struct source *source, int64_t seq, struct slice *data,
                         struct error *error)
{
    if (!source->topic)
        return READING_GONE;
    if (!source->cursor)
        open_cursor(source);
    struct compacted_entry at = {source->cursor, seq, seq};
    if (seq < managed_ledger_first(at.cursor->ml)) {
        if (!kept_of(source))
            return READING_GONE;
        at = compacted_find(&source->view, seq);
        if (kept_seq(kept_of(source), at.place) != seq)
            return READING_GONE;
    }
    struct cursor *cursor = at.cursor;
    const struct entry *entry = cursor_read(cursor, at.place);
    if (entry) {
        *data = slice_share(entry->data);
        return READING_DONE;
    }
    if (cursor->reading)
        return READING_AWAITED;
    if (cursor->failure && source->fetched == seq) {
        error_format(error, ERR_UNAVAILABLE, "%s", cursor->failure);
        return source_is_remote(source, seq) ? READING_FAILED : READING_DAMAGED;
    }
    source->fetched = seq;
    cursor->impatient = true;
    cursor_fetch(cursor, at.place, at.place + max(source->read_end - seq, 1));
    return READING_AWAITED;
}

void source_rest(struct source *source)
{
    if (!source->cursor)
        return;
    compacted_view_detach(&source->view);
    cursor_delete(source->cursor);
    source->cursor = NULL;
}

void source_lose_topic(struct source *source)
{
    miss_before(source, source->end_index);
    source_rest(source);
    source->topic = NULL;
}
