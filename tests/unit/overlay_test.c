/* Changes to records, read on top of what LMDB has. */
#include "tests/support/world.h"

#include "storage/format/overlay.h"

#define MINORS 40
#define UNTOUCHED (-1)
#define DELETED (-2)

Test(overlay, keeps_tables_and_majors_apart_and_leaves_streams_out)
{
    struct write_batch batch = {0};
    struct overlay overlay = {0};
    write_batch_put(&batch, (struct key){TABLE_RECORDS, 1, 5}, 0);
    write_batch_delete(&batch, (struct key){TABLE_CURSORS, 1, 6});
    write_batch_delete_range(&batch, (struct key){TABLE_DATA, 1, 3}, 9);
    overlay_add(&overlay, &batch);

    const struct overlay_group *records = overlay_find(&overlay, TABLE_RECORDS, 1);
    cr_assert(overlay_hides(records, 5) && !overlay_hides(records, 6));
    cr_assert(records->items.items[0].value.data, "An empty value is not a deletion");
    cr_assert(overlay_hides(overlay_find(&overlay, TABLE_CURSORS, 1), 6));
    cr_assert(!overlay_find(&overlay, TABLE_RECORDS, 2) && !overlay_find(&overlay, TABLE_DATA, 1));
    cr_assert(!overlay_hides(NULL, 5));
    overlay_free(&overlay);
    write_batch_free(&batch);
}

static void change_at_random(struct world *world, struct write_batch *batch, int *model)
{
    int64_t minor = world_random(world, MINORS), action = world_random(world, 20);
    struct key key = {TABLE_ACKS, 7, minor};
    if (action == 0) {
        write_batch_delete_range(batch, (struct key){TABLE_ACKS, 7, 0}, minor + 1);
        for (; minor >= 0; minor--)
            model[minor] = DELETED;
    } else if (action < 7) {
        write_batch_delete(batch, key);
        model[minor] = DELETED;
    } else {
        model[minor] = *write_batch_put(batch, key, 1) = world_random(world, 256);
    }
}

static void expect_as_modelled(const struct overlay_group *group, const int *model)
{
    const struct overlay_item *item = group->items.items, *end = item + group->items.count;
    for (int minor = 0; minor < MINORS; minor++) {
        const uint8_t *value = item < end && item->minor == minor ? item++->value.data : NULL;
        INVARIANT(model[minor] == (value                         ? *value
                                   : overlay_hides(group, minor) ? DELETED
                                                                 : UNTOUCHED));
        INVARIANT(!value || overlay_hides(group, minor));
    }
    cr_assert(item == end);
}

Test(overlay, the_last_change_to_each_record_counts)
{
    struct world world;
    world_init(&world, 3);
    for (int round = 0; round < 300; round++) {
        struct write_batch batches[3] = {0};
        struct overlay overlay = {0};
        int model[MINORS];
        for (int minor = 0; minor < MINORS; minor++)
            model[minor] = UNTOUCHED;
        for (size_t i = 0; i < LENGTH(batches); i++) {
            for (int64_t count = world_random(&world, 30); count >= 0; count--)
                change_at_random(&world, &batches[i], model);
            overlay_add(&overlay, &batches[i]);
            expect_as_modelled(overlay_find(&overlay, TABLE_ACKS, 7), model);
        }
        overlay_free(&overlay);
        for (size_t i = 0; i < LENGTH(batches); i++)
            write_batch_free(&batches[i]);
    }
    world_destroy(&world);
}
