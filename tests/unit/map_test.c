#include "tests/support/heap.h"
#include "tests/support/world.h"

#include "base/map.h"

Test(map, takes_memory_in_step_with_its_keys)
{
    enum {
        KEYS = 500000
    };
    static int value;
    struct map map = {0};
    int64_t before = heap_bytes();
    for (int64_t id = 0; id < KEYS; id++)
        map_put_id(&map, id, &value);
    cr_assert(heap_bytes() - before < KEYS * 120, "%" PRId64, heap_bytes() - before);
    for (int64_t id = 0; id < KEYS; id++)
        INVARIANT(map_remove_id(&map, id) == &value);
    expect_int(map_count(&map), 0);
}
