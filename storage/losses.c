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

static enum err load_loss(void *context, int64_t id, struct slice value, UNUSED struct error *error)
{
    struct store *store = context;
    struct slice name = owner_of((struct key){TABLE_MANAGED_LEDGERS, MAJOR_LOSS, id}, value).name;
    struct owner *owner = allocate(sizeof(*owner) + name.size);
    *owner = (struct owner){id, slice_of(owner + 1, name.size)};
    if (name.size > 0)
        memcpy(owner + 1, name.data, name.size);
    map_put_id(&store->losses, id, owner);
    return OK;
}

enum err losses_load(struct store *store, struct error *error)
{
    return replay_each_record(store, TABLE_MANAGED_LEDGERS, MAJOR_LOSS, load_loss, store, error);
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
    write_batch_delete(batch, (struct key){TABLE_MANAGED_LEDGERS, MAJOR_LOSS, id});
    free(map_remove_id(&store->losses, id));
}
