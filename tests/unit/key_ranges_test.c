#include "tests/support/world.h"

#include "broker/dispatch/consumer.h"

#define MOST 12

Test(key_ranges, shares_stay_equal_and_keys_move_only_to_a_joiner_or_from_a_leaver)
{
    struct world world = {.random = 5};
    static struct consumer pool[60];
    static struct consumer *before[KEY_SLOTS];
    struct subscription subscription = {0};
    struct key_ranges table = {0};
    for (struct consumer *fresh = pool; fresh < pool + LENGTH(pool); fresh++) {
        size_t count = subscription.consumers.count;
        struct consumer *changed = fresh;
        if (count == MOST || (count > 1 && world_random(&world, 3) == 0)) {
            changed = subscription.consumers.items[world_random(&world, count)];
            vec_remove(&subscription.consumers, changed->place, 1);
            key_ranges_give_up(&table, changed);
        } else {
            vec_push(&subscription.consumers, fresh);
        }
        for (size_t place = 0; place < subscription.consumers.count; place++)
            subscription.consumers.items[place]->place = place;
        key_ranges_balance(&table, &subscription);

        int64_t owned[MOST] = {0};
        int64_t strays = 0;
        for (int slot = 0; slot < KEY_SLOTS; slot++) {
            struct consumer *owner = key_ranges_owner(&table, slot);
            owned[owner->place]++;
            strays += owner != before[slot] && owner != changed && before[slot] != changed;
            before[slot] = owner;
        }
        expect_int(strays, 0);
        for (size_t place = 0; place < subscription.consumers.count; place++)
            cr_assert(llabs(owned[place] - KEY_SLOTS / (int64_t)subscription.consumers.count) <= 1);
    }
    vec_free(&table.ranges);
    vec_free(&subscription.consumers);
}
