#include "storage/losses.h"

#include "storage/internal.h"

const struct map *store_losses(const struct store *store)
{
    return &store->losses;
}

const struct map *store_managed_ledgers(const struct store *store)
{
    return &store->managed_ledgers;
}

struct loss {
    struct owner owner; /* comes first, since that is all that others see */
    size_t size;
    uint8_t value[];
};

static struct key loss_key(int64_t owner)
{
    return (struct key){TABLE_MANAGED_LEDGERS, MAJOR_LOSS, owner};
}

static enum err load_loss(void *context, int64_t id, struct slice value, struct error *error)
{
    struct store *store = context;
    if (value.size < LOSS_HEAD)
        return record_too_short(error);
    struct loss *loss = allocate(sizeof(*loss) + value.size);
    memcpy(loss->value, value.data, value.size);
    loss->size = value.size;
    loss->owner = owner_of(loss_key(id), slice_of(loss->value, loss->size));
    map_put_id(&store->losses, id, loss);
    return OK;
}

enum err losses_load(struct store *store, struct error *error)
{
    return replay_each_record(store, TABLE_MANAGED_LEDGERS, MAJOR_LOSS, load_loss, store, error);
}

bool store_settle_losses(struct store *store)
{
    bool any = false;
    map_each(struct loss, loss, &store->losses) {
        if (!(loss->value[0] & LOSS_IS_UNSETTLED))
            continue;
        any = true;
        loss->value[0] &= ~LOSS_IS_UNSETTLED;
        memcpy(write_batch_put(store_batch(store), loss_key(loss->owner.id), loss->size),
               loss->value, loss->size);
    }
    return any;
}

void store_hide_record(struct store *store, int kind, int64_t id)
{
    const int64_t key[] = {kind, id};
    map_set_bytes(&store->hidden, key, sizeof(key), store);
}

bool store_hides_record(const struct store *store, int kind, int64_t id)
{
    const int64_t key[] = {kind, id};
    return map_get_bytes(&store->hidden, key, sizeof(key));
}

void store_erase_owner(struct store *store, int64_t id)
{
    struct write_batch *batch = store_batch(store);
    struct managed_ledger *ml = managed_ledger_find(store, id);
    if (ml) {
        list_each(struct cursor, cursor, &ml->cursors, link)
            cursor_delete(cursor);
        managed_ledger_delete(ml);
    }
    for (enum table table = TABLE_LEDGERS; table <= TABLE_BATCH_ACKS; table++)
        write_batch_delete_range(batch, (struct key){table, id, 0}, INT64_MAX);
    write_batch_delete(batch, loss_key(id));
    free(map_remove_id(&store->losses, id));
}
