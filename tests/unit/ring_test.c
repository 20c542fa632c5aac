/* Where the journal's records go. */
#include "tests/support/world.h"

#include "storage/journal/ring.h"

static struct journal_record place(struct ring *ring, int64_t pages, int64_t now_ms)
{
    int64_t padding;
    return ring_place(ring, pages * JOURNAL_PAGE - JOURNAL_HEADS, now_ms, &padding);
}

static void need_from(struct ring *ring, int64_t position)
{
    ring->start = ring_start_for(ring, position);
}

Test(ring, a_record_takes_whole_pages_and_a_small_one_brings_room_for_the_next)
{
    struct ring ring = {0};
    int64_t padding;
    struct journal_record first = ring_place(&ring, 1, 0, &padding);
    expect_int(first.size, JOURNAL_PAGE);
    cr_assert(padding > 0);
    expect_int(ring.file_size, JOURNAL_FIRST_SIZE + JOURNAL_PAGE + padding);

    struct journal_record second = ring_place(&ring, JOURNAL_PAGE - JOURNAL_HEADS + 1, 0, &padding);
    expect_int(second.position, first.size);
    expect_int(second.offset, JOURNAL_FIRST_SIZE + first.size);
    expect_int(second.size, 2 * JOURNAL_PAGE);
    expect_int(padding, 0);

    ring_place(&ring, MIB, 0, &padding);
    expect_int(padding, 0);
    ring_free(&ring);
}

Test(ring, steady_traffic_reuses_the_file)
{
    struct ring ring = {0};
    for (int i = 0; i < 10000; i++) {
        place(&ring, 50, 0);
        need_from(&ring, max(ring.end - 4 * MIB, ring.start));
        ring_release(&ring);
    }
    cr_assert(ring.end > GIB && ring.file_size < 7 * MIB, "%" PRId64, ring.file_size);
    ring_free(&ring);
}

Test(ring, what_a_reader_may_need_is_kept_until_it_is_released)
{
    struct ring ring = {0};
    for (int i = 0; i < 10; i++) {
        expect_int(place(&ring, 300, 0).offset, JOURNAL_FIRST_SIZE + i * 300 * JOURNAL_PAGE);
        need_from(&ring, ring.end);
    }
    ring_release(&ring);
    expect_int(place(&ring, 300, 0).offset, JOURNAL_FIRST_SIZE);
    ring_free(&ring);
}

Test(ring, a_loaded_one_keeps_the_whole_file_until_it_is_released)
{
    struct journal_scan scan = {.mark.start = 1000 * JOURNAL_PAGE, .file_size = 200 * JOURNAL_PAGE};
    vec_push(&scan.records,
             (struct journal_record){scan.mark.start, 150 * JOURNAL_PAGE, .size = JOURNAL_PAGE});
    for (int released = 0; released <= 1; released++) {
        struct ring ring;
        ring_load(&ring, &scan, 0);
        if (released)
            ring_release(&ring);
        expect_int(ring_offset(&ring, scan.mark.start + 5), 150 * JOURNAL_PAGE + 5);
        struct journal_record next = place(&ring, 100, 0);
        expect_int(next.position, 1001 * JOURNAL_PAGE);
        expect_int(next.offset, released ? JOURNAL_FIRST_SIZE : scan.file_size);
        ring_free(&ring);
    }
    vec_free(&scan.records);
}

Test(ring, a_time_gives_the_first_position_written_since)
{
    struct ring ring = {0};
    for (int second = 0; second < 5; second++)
        place(&ring, 1, SECONDS(second));
    expect_int(ring_position_at(&ring, SECONDS(-1)), 0);
    expect_int(ring_position_at(&ring, SECONDS(3)), 3 * JOURNAL_PAGE);
    expect_int(ring_position_at(&ring, SECONDS(5)), ring.end);
    ring_free(&ring);
}

Test(ring, records_of_random_sizes_never_overlap_one_that_is_kept)
{
    struct world world;
    struct ring ring = {0};
    VEC(struct journal_record) kept = {0};
    int64_t most_kept = 0;
    world_init(&world, 5);
    for (int64_t step = 0, now_ms = 0; step < 30000; step++, now_ms += world_random(&world, 200)) {
        int64_t size = 1 + world_random(&world, INT64_C(2) << world_random(&world, 23)), padding;
        struct journal_record record = ring_place(&ring, size, now_ms, &padding);
        INVARIANT(record.size >= size + JOURNAL_HEADS && record.offset % JOURNAL_PAGE == 0);
        INVARIANT(record.offset + record.size + padding <= ring.file_size);
        vec_each(other, &kept) {
            INVARIANT(other->offset + other->size <= record.offset ||
                      other->offset >= record.offset + record.size + padding);
            int64_t last = other->size - 1;
            INVARIANT(other->position < ring.start ||
                      ring_offset(&ring, other->position + last) == other->offset + last);
        }
        vec_push(&kept, record);
        most_kept = max(most_kept, ring.end - kept.items[0].position);

        if (world_random(&world, 10) > 0)
            continue;
        int64_t needed = ring.start + world_random(&world, ring.end - ring.start + 1);
        need_from(&ring, needed);
        INVARIANT(ring.start <= needed);
        if (world_random(&world, 4) > 0) {
            ring_release(&ring);
            vec_remove(&kept, 0, bisect(at, 0, kept.count, kept.items[at].position < ring.start));
        }
    }
    cr_assert(ring.file_size < 2 * most_kept && ring.end > 50 * ring.file_size);
    vec_free(&kept);
    ring_free(&ring);
    world_destroy(&world);
}
