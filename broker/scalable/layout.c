#include "broker/scalable/scalable.h"

const char *const segment_origin_names[] = {"create",   "split",   "merge",
                                            "rebucket", "migrate", NULL};

struct hash_range equal_range(int64_t place, int64_t count)
{
    int64_t width = max(HASHES / count, 1), first = min(place * width, HASHES - 1);
    return (struct hash_range){first, place == count - 1 ? HASHES - 1 : first + width - 1};
}

struct segment *layout_find(const struct segments *layout, int64_t id)
{
    size_t place = bisect(at, 0, layout->list.count, layout->list.items[at]->id < id);
    return place < layout->list.count && layout->list.items[place]->id == id
               ? layout->list.items[place]
               : NULL;
}

static int by_range(const void *a, const void *b)
{
    const struct segment *left = *(struct segment *const *)a, *right = *(struct segment *const *)b;
    return left->range.first - right->range.first
               ?: left->range.last - right->range.last ?: (int)(left->id - right->id);
}

void segments_sort_by_range(struct segments *segments)
{
    vec_sort(&segments->list, by_range);
}

int64_t layout_count_active(const struct segments *layout)
{
    int64_t count = 0;
    vec_each(segment, &layout->list)
        count += segment_is_active(*segment);
    return count;
}

struct segments layout_active(const struct segments *layout)
{
    struct segments active = {0};
    vec_each(segment, &layout->list)
        if (segment_is_active(*segment))
            vec_push(&active.list, *segment);
    segments_sort_by_range(&active);
    return active;
}

struct segment *layout_choose(const struct segments *layout, const MessageMetadata *metadata,
                              int64_t *keyless)
{
    const ProtobufCBinaryData *key = &metadata->partition_key;
    uint16_t hash = metadata->has_partition_key ? key_segment_hash(key->data, key->len) : 0;
    int64_t skipped =
        metadata->has_partition_key ? 0 : (*keyless)++ % max(layout_count_active(layout), 1);
    for (struct segment **segment = vec_last(&layout->list);; segment--)
        if (metadata->has_partition_key ? hash_range_has((*segment)->range, hash)
                                        : segment_is_active(*segment) && skipped-- == 0)
            return *segment;
}

void layout_link(struct segments *layout)
{
    struct segment **end = layout->list.items + layout->list.count;
    vec_each(segment, &layout->list) {
        struct segment **child = segment + 1;
        while (child < end && !segment_precedes(*segment, *child))
            child++;
        (*segment)->sealed_epoch = child < end ? (*child)->epoch : NOT_SEALED;
        (*segment)->sealed_ms = child < end ? (*child)->created_ms : NOT_SEALED;
    }
}

struct segments segment_kin(const struct segment *segment, bool parents)
{
    struct segments kin = {0};
    if (parents || !segment_is_active(segment))
        vec_each(other, &segment->scalable->layout.list)
            if (parents ? segment_is_parent(*other, segment) : segment_is_parent(segment, *other))
                vec_push(&kin.list, *other);
    return kin;
}
