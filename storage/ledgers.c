/* Message ids. A segment costs one small record, and nothing else about storage depends on it. */
#include "storage/internal.h"

static enum err load_segment(void *context, int64_t id, struct slice value, struct error *error)
{
    struct ledger *ledger = context;
    struct segment segment;
    if (!segment_record_take(id, value, &segment))
        return record_too_short(error);
    vec_push(&ledger->segments, segment);
    return OK;
}

enum err segments_load(struct ledger *ledger, struct error *error)
{
    TRY(db_each_record(ledger->store->view, TABLE_SEGMENTS, ledger->id, load_segment, ledger,
                       error));
    if (ledger->segments.count == 0)
        return error_set(error, ERR_STORAGE, "Ledger %" PRId64 " has no segment", ledger->id);
    return OK;
}

void segment_open(struct ledger *ledger)
{
    struct store *store = ledger->store;
    struct segment segment = {store_new_segment_id(store), ledger->end.seq, store->env->wall_ms};
    vec_push(&ledger->segments, segment);
    segment_record_put(store_batch(store), ledger->id, segment);
}

void ledger_roll(struct ledger *ledger)
{
    ledger->roll = true;
}

/* By the wall clock. */
static int64_t closes_at(const struct ledger *ledger)
{
    const struct segment *open = vec_last(&ledger->segments);
    const struct rollover *rules = &ledger->rollover;
    int64_t entries = ledger->end.seq - open->first;
    int64_t age_ms = entries >= rules->max_entries ? rules->min_age_ms
                                                   : max(rules->min_age_ms, rules->max_age_ms);
    return entries == 0                  ? NEVER
           : ledger->roll || age_ms == 0 ? 0
           : age_ms == NEVER             ? NEVER
                                         : open->created_ms + age_ms;
}

static void close_if_due(struct ledger *ledger)
{
    if (closes_at(ledger) <= ledger->store->env->wall_ms)
        segment_open(ledger);
    ledger->roll = false;
}

/* Another copy of the store may have gone on in a segment from before this start. */
void segment_roll_if_due(struct ledger *ledger)
{
    struct segment open = *vec_last(&ledger->segments);
    if (open.id <= ledger->store->inherited_segment_id) {
        if (open.first == ledger->end.seq) {
            write_batch_delete(store_batch(ledger->store),
                               (struct key){TABLE_SEGMENTS, ledger->id, open.id});
            ledger->segments.count--;
        }
        segment_open(ledger);
    }
    close_if_due(ledger);
}

int64_t ledger_close_if_due(struct ledger *ledger)
{
    close_if_due(ledger);
    int64_t wall_ms = closes_at(ledger);
    return wall_ms == NEVER ? NEVER
                            : wall_ms - ledger->store->env->wall_ms + store_now_ms(ledger->store);
}

void segments_trim(struct ledger *ledger)
{
    size_t spent = 0;
    while (spent + 1 < ledger->segments.count &&
           ledger->segments.items[spent + 1].first <= min(ledger->first, ledger->named_from))
        spent++;
    if (spent == 0)
        return;
    vec_remove(&ledger->segments, 0, spent);
    write_batch_delete_range(store_batch(ledger->store),
                             (struct key){TABLE_SEGMENTS, ledger->id, 0},
                             ledger->segments.items[0].id);
}

/* The last segment that starts no later than `seq` and has an id of at most `id`, or the first. */
static const struct segment *segment_before(const struct ledger *ledger, int64_t seq, int64_t id)
{
    size_t low = 0;
    for (size_t high = ledger->segments.count - 1; low < high;) {
        size_t middle = (low + high + 1) / 2;
        if (ledger->segments.items[middle].first <= seq && ledger->segments.items[middle].id <= id)
            low = middle;
        else
            high = middle - 1;
    }
    return &ledger->segments.items[low];
}

const struct segment *ledger_segment(const struct ledger *ledger, int64_t seq)
{
    return segment_before(ledger, seq, INT64_MAX);
}

struct position ledger_position(const struct ledger *ledger, int64_t seq)
{
    const struct segment *segment = ledger_segment(ledger, seq);
    return (struct position){segment->id, seq - segment->first};
}

int64_t ledger_locate(const struct ledger *ledger, struct position position)
{
    const struct segment *segment = segment_before(ledger, INT64_MAX, position.ledger_id);
    int64_t end = segment == vec_last(&ledger->segments) ? ledger->end.seq : segment[1].first;
    int64_t seq = position.ledger_id < segment->id ? segment->first
                  : position.ledger_id > segment->id
                      ? end
                      : segment->first + clamp(position.entry_id, 0, end - segment->first);
    return clamp(seq, min(ledger->first, ledger->named_from), ledger->committed);
}

int64_t ledger_seek(const struct ledger *ledger, struct position position)
{
    return max(ledger_locate(ledger, position), ledger->first);
}

int64_t ledger_lookup(const struct ledger *ledger, struct position position)
{
    int64_t seq = ledger_seek(ledger, position);
    struct position found = ledger_position(ledger, seq);
    bool same = found.ledger_id == position.ledger_id && found.entry_id == position.entry_id;
    return same && seq < ledger->committed ? seq : -1;
}
