/* Reading a ledger's index, and getting by when some of it is damaged. */
#include "storage/internal.h"

#include "base/log.h"

#define LOG_EVERY_MS SECONDS(30)

bool index_read(struct db_view *view, int64_t ledger_id, int64_t seq, struct entry_info *info)
{
    uint8_t row[ROW_SIZE];
    return db_read(view, TABLE_INDEX, ledger_id, seq * ROW_SIZE, ROW_SIZE, row) &&
           row_decode(ledger_id, seq, row, info);
}

/* Finds the run of damaged rows that `seq` is in, as far as the next sound one. */
static void note_damage(struct ledger *ledger, int64_t seq)
{
    struct damaged_rows *damaged = &ledger->damaged;
    const char *path = db_path(ledger->store->db);
    struct position position = ledger_position(ledger, seq);
    struct error cause;
    error_format(&cause, ERR_STORAGE,
                 "The index row of message %" PRId64 ":%" PRId64
                 " of %s is missing or does not match its checksum",
                 position.ledger_id, position.entry_id, ledger->name);

    int64_t end = seq + 1;
    for (struct entry_info next;; end++) {
        const struct entry *cached = entry_queue_find(&ledger->tail, end);
        if (end == ledger->end.seq)
            damage_stop(path, cause.message);
        if (cached || index_read(ledger->store->view, ledger->id, end, &next)) {
            damaged->next = cached ? cached->info : next;
            break;
        }
    }
    if (ledger->store->env->now_ms >= damaged->quiet_until_ms) {
        damaged->quiet_until_ms = ledger->store->env->now_ms + LOG_EVERY_MS;
        damage_error(path, cause.message, &cause);
        log_error("%s", cause.message);
    }
    damaged->first = seq;
    damaged->end = end;
}

/* The stand-in is an empty entry just before the next sound one. So totals and searches stay right,
 * and it expires no sooner than it would have. It is never delivered, since a read of its bytes
 * needs the real row. */
struct entry_info index_row(struct ledger *ledger, int64_t seq)
{
    const struct damaged_rows *damaged = &ledger->damaged;
    struct entry_info info;
    if (index_read(ledger->store->view, ledger->id, seq, &info))
        return info;
    if (seq < damaged->first || seq >= damaged->end)
        note_damage(ledger, seq);
    int64_t distance = damaged->end - seq;
    return (struct entry_info){
        .publish_ms = damaged->next.publish_ms,
        .origin = ledger->compacted ? damaged->next.origin - distance : 0,
        .messages = 1,
        .stored_ms = damaged->next.stored_ms,
        .offset = damaged->next.offset,
        .messages_before = damaged->next.messages_before - distance,
    };
}
