/* How the store spends the disk. A change is charged when it is made, for all that it will come to
 * take, so that whatever was admitted can be written.
 *
 *     free space:  0 ... floor ... 2 floors ... reserve ... 1.5 reserves ...
 *     is enough for:     clearing  acks         new things  the grace
 */
#include "storage/internal.h"

#include "base/log.h"

/* Other programs use the disk too, so an older measurement admits nothing. */
#define FRESH_MS 100

/* Space that has lain unused for so long is not about to be used again. */
#define RETURN_AFTER_MS SECONDS(10)

static void on_spare_for_long(struct timer *timer)
{
    container_of(timer, struct store, spare)->returning = true;
}

void room_update(struct store *store, struct db_space space)
{
    store->space = space;
    store->measured_ms = store->env->now_ms;
    store->spare.fire = on_spare_for_long;
    if (space.returnable == 0)
        timer_stop(store->env, &store->spare);
    else if (!store->returning)
        timer_start_within(store->env, &store->spare, RETURN_AFTER_MS);
}

static int64_t unspent(const struct store *store)
{
    int64_t spent =
        store->pending.cost + store->filling->batch.cost + store->filling->appended_bytes;
    list_each(struct checkpoint, checkpoint, &store->checkpoints, link)
        spent += checkpoint->batch.cost;
    return store->space.available - spent;
}

int64_t room_for_folding(const struct store *store)
{
    return unspent(store) - store->space.floor;
}

int64_t store_room(struct store *store, enum disk_use use)
{
    if (store->env->now_ms - store->measured_ms > FRESH_MS && list_is_empty(&store->checkpoints) &&
        !store->dry_run)
        room_update(store, db_space(store->db));
    const struct db_space *space = &store->space;
    int64_t kept = use == DISK_FOR_GRACE    ? space->reserve + space->reserve / 2
                   : use == DISK_FOR_NEW    ? space->reserve
                   : use == DISK_FOR_WORKER ? space->reserve / 2
                   : use == DISK_FOR_ACKS   ? 2 * space->floor
                                            : space->floor;
    /* Folding can wait for those who make room, but nothing new may take its share. Without a
     * journal, that is all that new entries take. */
    int64_t folding = store->fold_cost - (store->journal ? 0 : store->filling->appended_bytes);
    return unspent(store) - (use <= DISK_FOR_WORKER ? max(folding, 0) : 0) - kept;
}

bool store_can_take(struct store *store, int64_t size)
{
    return size <= store->space.reserve / 2 || size <= store_room(store, DISK_FOR_NEW);
}

enum err store_admit(struct store *store, enum disk_use use, int64_t count, int64_t size,
                     struct error *error)
{
    if (store_room(store, use) < count * record_cost(size))
        return error_set(error, ERR_DISK_FULL, "The broker's disk is nearly full");
    return OK;
}

void room_warn_if_full(struct store *store)
{
    if (!store->warned_full && store_is_full(store)) {
        store->warned_full = true;
        log_warn("The disk of %s is nearly full. Producers are held until consuming, deleting or "
                 "compacting has made room",
                 db_path(store->db));
    } else if (store->warned_full && store_room(store, DISK_FOR_GRACE) > 0) {
        store->warned_full = false;
        log_info("The disk of %s has room again", db_path(store->db));
    }
}
