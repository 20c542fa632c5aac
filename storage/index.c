/* Reading a managed ledger's index, and getting by when some of it is damaged. */
#include "storage/internal.h"

#include "base/log.h"

#define LOG_EVERY_MS SECONDS(30)

bool index_read(struct db_view *view, int64_t ml_id, int64_t seq, struct entry_info *info)
{
    uint8_t row[ROW_SIZE];
    return db_read(view, TABLE_INDEX, ml_id, seq * ROW_SIZE, ROW_SIZE, row) &&
           row_decode(ml_id, seq, row, info);
}

static bool find_row(const struct managed_ledger *ml, int64_t seq, struct entry_info *info)
{
    const struct unfolded *unfolded = unfolded_find(ml, seq);
    const struct entry *cached = unfolded ? NULL : entry_queue_find(&ml->tail, seq);
    if (!unfolded && !cached)
        return index_read(ml->store->view, ml->id, seq, info);
    *info = unfolded ? unfolded->info : cached->info;
    return info->size > 0;
}

/* What is known of the row after the last, if those from `seq` on are damaged. */
static struct entry_info row_at_end(const struct managed_ledger *ml, int64_t seq)
{
    struct entry_info before = {0};
    while (seq-- > ml->first.seq && !find_row(ml, seq, &before))
        before.origin = 0;
    return (struct entry_info){
        .publish_ms = ml->last_publish_ms,
        .origin = before.origin + ml->end.seq - seq,
        .stored_ms = ml->last_stored_ms,
        .offset = ml->end.offset,
        .messages_before = ml->end.messages,
    };
}

/* Finds the run of damaged rows that `seq` is in, as far as the next sound one. */
static void note_damage(struct managed_ledger *ml, int64_t seq)
{
    struct damaged_rows *damaged = &ml->damaged;
    const char *path =
        unfolded_find(ml, seq) ? journal_path(ml->store->journal->file) : db_path(ml->store->db);
    struct position position = managed_ledger_position(ml, seq);
    struct error cause;
    error_format(&cause, ERR_STORAGE,
                 "The index row of message %s of %s is missing or does not match its checksum",
                 text_of_position(position).text, ml->config.name);

    int64_t end = seq + 1;
    while (end < ml->end.seq && !find_row(ml, end, &damaged->next))
        end++;
    if (end == ml->end.seq)
        damaged->next = row_at_end(ml, seq);
    if (ml->store->env->now_ms >= damaged->quiet_until_ms) {
        damaged->quiet_until_ms = ml->store->env->now_ms + LOG_EVERY_MS;
        damage_error(path, cause.message, &cause);
        log_error("%s", cause.message);
    }
    damaged->first = seq;
    damaged->end = end;
}

/* A damaged row reads as an empty entry just before the next sound one. So totals and searches stay
 * right, and it expires no sooner than it would have. It is never delivered, since a read of its
 * bytes needs the real row. */
struct entry_info index_row(struct managed_ledger *ml, int64_t seq)
{
    const struct damaged_rows *damaged = &ml->damaged;
    struct entry_info info;
    if (ml->original)
        return managed_ledger_info(ml->original, seq);
    if (find_row(ml, seq, &info))
        return info;
    if (seq < damaged->first || seq >= damaged->end)
        note_damage(ml, seq);
    int64_t distance = damaged->end - seq;
    return (struct entry_info){
        .publish_ms = damaged->next.publish_ms,
        .origin = ml->config.compacted ? damaged->next.origin - distance : 0,
        .messages = 1,
        .stored_ms = damaged->next.stored_ms,
        .offset = damaged->next.offset,
        .messages_before = damaged->next.messages_before - distance,
    };
}

bool index_read_last(struct db_view *view, int64_t ml_id, struct entry *last)
{
    struct db_item block;
    *last = (struct entry){.seq = -1};
    if (!db_last(view, TABLE_INDEX, ml_id, &block))
        return true;
    if (block.key.minor < 0 || block.key.minor >= LAST_BLOCK)
        return false;
    last->seq = block.key.minor * ROWS_PER_BLOCK + (int64_t)block.value.size / ROW_SIZE - 1;
    return last->seq >= 0 && index_read(view, ml_id, last->seq, &last->info);
}

int64_t stream_first_block(const struct managed_ledger *ml, enum table table, int64_t otherwise)
{
    struct db_item item;
    bool any = db_seek(ml->store->view, (struct key){table, ml->id, 0}, &item);
    return any && item.key.major == ml->id ? item.key.minor : otherwise;
}
