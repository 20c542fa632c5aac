#include "tests/support/world.h"

#include "broker/dispatch/key_shared.h"

#define MOST 12

Test(key_ranges, shares_stay_equal_and_keys_move_only_to_a_joiner_or_from_a_leaver)
{
    struct world world = {.random = 5};
    static struct consumer pool[60];
    static struct key_share shares[LENGTH(pool)];
    static struct consumer *before[KEY_SLOTS];
    struct subscription subscription = {0};
    struct key_ranges table = {0};
    for (struct consumer *fresh = pool; fresh < pool + LENGTH(pool); fresh++) {
        size_t count = subscription.consumers.count;
        struct consumer *changed = fresh;
        if (count == MOST || (count > 1 && world_random(&world, 3) == 0)) {
            changed = subscription.consumers.items[world_random(&world, count)];
            vec_remove(&subscription.consumers, changed->number, 1);
            struct map departed = {0};
            map_put_id(&departed, (intptr_t)changed, changed);
            key_ranges_give_up(&table, &departed);
            map_clear(&departed, NULL);
        } else {
            fresh->share = &shares[fresh - pool];
            vec_push(&subscription.consumers, fresh);
        }
        for (size_t place = 0; place < subscription.consumers.count; place++)
            subscription.consumers.items[place]->number = (int64_t)place;
        key_ranges_balance(&table, &subscription, KEY_SLOTS);

        int64_t owned[MOST] = {0};
        int64_t strays = 0;
        for (int slot = 0; slot < KEY_SLOTS; slot++) {
            struct consumer *owner = key_ranges_owner(&table, slot);
            owned[owner->number]++;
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
