/* Message ids. A ledger costs one small record, and nothing else about storage depends on it. */
#include "storage/internal.h"

static enum err load_ledger(void *context, int64_t id, struct slice value, struct error *error)
{
    struct managed_ledger *ml = context;
    struct ledger ledger;
    if (!ledger_record_take(id, value, &ledger))
        return record_too_short(error);
    vec_push(&ml->ledgers, ledger);
    return OK;
}

enum err ledgers_load(struct managed_ledger *ml, struct error *error)
{
    TRY(replay_each_record(ml->store, TABLE_LEDGERS, ml->id, load_ledger, ml, error));
    if (ml->ledgers.count == 0 && has_lost_records(ml->store, ml->id))
        vec_push(&ml->ledgers, (struct ledger){0});
    if (ml->ledgers.count == 0)
        return error_set(error, ERR_STORAGE, "Managed ledger %" PRId64 " has no ledger", ml->id);
    return OK;
}

void ledger_open(struct managed_ledger *ml)
{
    struct store *store = ml->store;
    struct ledger ledger = {store_new_ledger_id(store), ml->end.seq, store->env->wall_ms};
    vec_push(&ml->ledgers, ledger);
    ledger_record_put(store_batch(store), ml->id, ledger);
}

void managed_ledger_roll(struct managed_ledger *ml)
{
    ml->roll = true;
}

/* When the open ledger is due to close, by the wall clock, or NEVER. */
static int64_t closes_at(const struct managed_ledger *ml)
{
    const struct ledger *open = vec_last(&ml->ledgers);
    const struct rollover *rules = &ml->config.rollover;
    int64_t entries = ml->end.seq - open->first;
    int64_t age_ms = entries >= rules->max_entries ? rules->min_age_ms
                                                   : max(rules->min_age_ms, rules->max_age_ms);
    return entries == 0              ? NEVER
           : ml->roll || age_ms == 0 ? 0
           : age_ms == NEVER         ? NEVER
                                     : open->created_ms + age_ms;
}

static void close_if_due(struct managed_ledger *ml)
{
    if (closes_at(ml) <= ml->store->env->wall_ms)
        ledger_open(ml);
    ml->roll = false;
}

/* Another copy of the store may have gone on in a ledger from before this start. */
void ledger_roll_if_due(struct managed_ledger *ml)
{
    struct ledger open = *vec_last(&ml->ledgers);
    if (open.id <= ml->store->inherited_ledger_id) {
        if (open.first == ml->end.seq) {
            write_batch_delete(store_batch(ml->store),
                               (struct key){TABLE_LEDGERS, ml->id, open.id});
            ml->ledgers.count--;
        }
        ledger_open(ml);
    }
    close_if_due(ml);
}

int64_t managed_ledger_close_if_due(struct managed_ledger *ml)
{
    close_if_due(ml);
    int64_t wall_ms = closes_at(ml);
    return wall_ms == NEVER ? NEVER : wall_ms - ml->store->env->wall_ms + store_now_ms(ml->store);
}

void ledgers_trim(struct managed_ledger *ml)
{
    size_t spent = 0;
    while (spent + 1 < ml->ledgers.count &&
           ml->ledgers.items[spent + 1].first <= min(ml->first.seq, ml->config.named_from))
        spent++;
    if (spent == 0)
        return;
    vec_remove(&ml->ledgers, 0, spent);
    write_batch_delete_range(store_batch(ml->store), (struct key){TABLE_LEDGERS, ml->id, 0},
                             ml->ledgers.items[0].id);
}

/* The last ledger that starts no later than `seq` and has an id of at most `id`, or the first. */
static const struct ledger *ledger_before(const struct managed_ledger *ml, int64_t seq, int64_t id)
{
    const struct ledger *ledgers = ml->ledgers.items;
    size_t next =
        bisect(at, 1, ml->ledgers.count, ledgers[at].first <= seq && ledgers[at].id <= id);
    return &ledgers[next - 1];
}

const struct ledger *managed_ledger_ledger_at(const struct managed_ledger *ml, int64_t seq)
{
    return ledger_before(ml, seq, INT64_MAX);
}

const struct ledger *managed_ledger_ledger(const struct managed_ledger *ml, size_t index)
{
    return index < ml->ledgers.count ? &ml->ledgers.items[index] : NULL;
}

struct position managed_ledger_position(const struct managed_ledger *ml, int64_t seq)
{
    const struct ledger *ledger = managed_ledger_ledger_at(ml, seq);
    return (struct position){ledger->id, seq - ledger->first};
}

int64_t managed_ledger_locate(const struct managed_ledger *ml, struct position position)
{
    const struct ledger *ledger = ledger_before(ml, INT64_MAX, position.ledger_id);
    int64_t end = ledger == vec_last(&ml->ledgers) ? ml->end.seq : ledger[1].first;
    int64_t seq = position.ledger_id < ledger->id ? ledger->first
                  : position.ledger_id > ledger->id
                      ? end
                      : ledger->first + clamp(position.entry_id, 0, end - ledger->first);
    return clamp(seq, min(ml->first.seq, ml->config.named_from), ml->committed);
}

int64_t managed_ledger_seek(const struct managed_ledger *ml, struct position position)
{
    return max(managed_ledger_locate(ml, position), ml->first.seq);
}

int64_t managed_ledger_lookup(const struct managed_ledger *ml, struct position position)
{
    int64_t seq = managed_ledger_lookup_trimmed(ml, position);
    return seq >= ml->first.seq && seq < ml->committed ? seq : -1;
}

int64_t managed_ledger_lookup_trimmed(const struct managed_ledger *ml, struct position position)
{
    int64_t seq = managed_ledger_locate(ml, position);
    struct position found = managed_ledger_position(ml, seq);
    return position_equal(found, position) ? seq : -1;
}
