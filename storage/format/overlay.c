#include "storage/format/overlay.h"

static size_t place_of(const struct overlay_group *group, int64_t minor)
{
    return bisect(at, 0, group->items.count, group->items.items[at].minor < minor);
}

static bool has_at(const struct overlay_group *group, size_t at, int64_t minor)
{
    return at < group->items.count && group->items.items[at].minor == minor;
}

const struct overlay_group *overlay_find(const struct overlay *overlay, enum table table,
                                         int64_t major)
{
    const int64_t key[] = {table, major};
    return map_get_bytes(&overlay->groups, key, sizeof(key));
}

static struct overlay_group *obtain(struct overlay *overlay, enum table table, int64_t major)
{
    const int64_t key[] = {table, major};
    struct overlay_group *group = map_get_bytes(&overlay->groups, key, sizeof(key));
    if (!group) {
        group = NEW(struct overlay_group);
        group->table = table;
        group->major = major;
        map_set_bytes(&overlay->groups, key, sizeof(key), group);
    }
    return group;
}

/* Records are deleted one by one, or from the first on. */
static void apply(struct overlay_group *group, const struct write *write, struct slice value)
{
    struct overlay_item item = {write->key.minor, value};
    size_t at = place_of(group, item.minor);
    if (write->kind == WRITE_DELETE && write->end != item.minor + 1) {
        INVARIANT(item.minor == 0);
        group->deleted_before = max(group->deleted_before, write->end);
        vec_remove(&group->items, 0, place_of(group, write->end));
    } else if (has_at(group, at, item.minor)) {
        group->items.items[at] = item;
    } else {
        vec_insert(&group->items, at, item);
    }
}

void overlay_add(struct overlay *overlay, const struct write_batch *batch)
{
    vec_each(write, &batch->writes)
        if (!table_has_streams(write->key.table))
            apply(obtain(overlay, write->key.table, write->key.major), write,
                  write_batch_value(batch, write));
}

static void group_free(void *memory)
{
    struct overlay_group *group = memory;
    vec_free(&group->items);
    free(group);
}

void overlay_free(struct overlay *overlay)
{
    map_clear(&overlay->groups, group_free);
}

bool overlay_hides(const struct overlay_group *group, int64_t minor)
{
    return group && (minor < group->deleted_before || has_at(group, place_of(group, minor), minor));
}
