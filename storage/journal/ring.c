#include "storage/journal/ring.h"

#define STRETCH_SIZE MIB
#define STRETCH_MS SECONDS(1)

/* The loss of the records after the last one that is noted looks like a loss of power. */
#define NOTE_EVERY_MS 100

/* A write that makes the file longer has to sync the file system's own journal too, which takes
 * several times as long. So a small record brings zeros along, for those after it to overwrite. */
#define SMALL_RECORD (32 * JOURNAL_PAGE)
#define LEAST_PADDING (4 * JOURNAL_PAGE)
#define MOST_PADDING (256 * JOURNAL_PAGE)

static int64_t whole_pages(int64_t size)
{
    return (size + JOURNAL_PAGE - 1) / JOURNAL_PAGE * JOURNAL_PAGE;
}

static void add(struct ring *ring, const struct journal_record *record, int64_t now_ms)
{
    struct stretch *last = ring->stretches.count > 0 ? vec_last(&ring->stretches) : NULL;
    if (last && last->offset + last->size == record->offset && last->size < STRETCH_SIZE &&
        now_ms - last->begun_ms < STRETCH_MS)
        last->size += record->size;
    else
        vec_push(&ring->stretches,
                 (struct stretch){record->position, record->offset, record->size, now_ms});
    ring->end = record->position + record->size;
}

void ring_load(struct ring *ring, const struct journal_scan *scan, int64_t now_ms)
{
    int64_t start = scan->mark.start;
    *ring = (struct ring){.start = start, .end = start, .file_size = scan->file_size};
    vec_push(&ring->stretches,
             (struct stretch){start - ring->file_size, 0, ring->file_size, now_ms - STRETCH_MS});
    vec_each(record, &scan->records)
        add(ring, record, now_ms);
}

void ring_free(struct ring *ring)
{
    vec_free(&ring->stretches);
    *ring = (struct ring){0};
}

static int by_offset(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return order_of(a->offset, b->offset);
}

/* Finds the lowest gap of this size. If there is none, it finds the one at the file's end. */
static void find_gap(struct ring *ring, int64_t size)
{
    VEC(struct stretch) taken = {0};
    vec_each(stretch, &ring->stretches)
        vec_push(&taken, *stretch);
    vec_sort(&taken, by_offset);
    ring->next = JOURNAL_FIRST_SIZE;
    ring->gap_end = ring->file_size;
    vec_each(stretch, &taken) {
        if (stretch->offset - ring->next >= size) {
            ring->gap_end = stretch->offset;
            break;
        }
        ring->next = max(ring->next, stretch->offset + stretch->size);
    }
    vec_free(&taken);
}

struct journal_record ring_place(struct ring *ring, int64_t content_size, int64_t now_ms,
                                 int64_t *padding)
{
    int64_t size = whole_pages(JOURNAL_HEADS + content_size);
    if (ring->next + size > ring->gap_end)
        find_gap(ring, size);
    struct journal_record record = {ring->end, ring->next, size, .file_size = ring->file_size};
    add(ring, &record, now_ms);
    ring->next += size;
    record.is_noted = now_ms - ring->noted_ms >= NOTE_EVERY_MS;
    ring->noted_ms = record.is_noted ? now_ms : ring->noted_ms;

    *padding = 0;
    if (ring->next > ring->file_size) {
        if (size <= SMALL_RECORD)
            *padding = clamp(whole_pages(ring->file_size / 2), LEAST_PADDING, MOST_PADDING);
        ring->file_size = ring->gap_end = ring->next + *padding;
    }
    return record;
}

static const struct stretch *stretch_at(const struct ring *ring, int64_t position)
{
    const struct stretch *stretches = ring->stretches.items;
    return &stretches[bisect(at, 1, ring->stretches.count, stretches[at].position <= position) - 1];
}

int64_t ring_offset(const struct ring *ring, int64_t position)
{
    INVARIANT(position >= ring->start && position < ring->end);
    const struct stretch *stretch = stretch_at(ring, position);
    return stretch->offset + position - stretch->position;
}

int64_t ring_start_for(const struct ring *ring, int64_t position)
{
    return position >= ring->end ? ring->end
                                 : max(stretch_at(ring, position)->position, ring->start);
}

int64_t ring_stretch_end(const struct ring *ring, int64_t position)
{
    const struct stretch *stretch = stretch_at(ring, position);
    return stretch->position + stretch->size;
}

int64_t ring_position_at(const struct ring *ring, int64_t time_ms)
{
    const struct stretch *stretches = ring->stretches.items;
    size_t first = bisect(at, 0, ring->stretches.count, stretches[at].begun_ms < time_ms);
    return first < ring->stretches.count ? max(stretches[first].position, ring->start) : ring->end;
}

void ring_release(struct ring *ring)
{
    const struct stretch *stretches = ring->stretches.items;
    vec_remove(&ring->stretches, 0,
               bisect(at, 0, ring->stretches.count,
                      stretches[at].position + stretches[at].size <= ring->start));
}

int64_t ring_rewind(struct ring *ring)
{
    int64_t top = JOURNAL_FIRST_SIZE;
    vec_each(stretch, &ring->stretches)
        top = max(top, stretch->offset + stretch->size);
    ring->gap_end = 0;
    return top;
}
