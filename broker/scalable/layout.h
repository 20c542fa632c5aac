/* A layout is a topic's segments in the order of their ids. The active ones cover every hash once.
 *
 * No graph is stored, because the ids and ranges give it: a segment is *sealed* as soon as a later
 * one overlaps it, and the segments that are made at that moment are its children. */
#pragma once

#include "broker/registry/registry.h"
#include "proto/message.h"

#define HASHES 65536
#define MOST_SEGMENTS 2048 /* with the sealed ones */
#define NOT_SEALED (-1)

/* The numbers are not stored, but the names are. */
enum segment_origin {
    ORIGIN_CREATE,
    ORIGIN_SPLIT,
    ORIGIN_MERGE,
    ORIGIN_REBUCKET,
    ORIGIN_MIGRATE,
    ORIGIN_COUNT,
};

extern const char *const segment_origin_names[];

struct segment {
    struct scalable *scalable;
    int64_t id;
    struct hash_range range;
    int64_t buckets;
    char *name;
    struct topic *topic; /* NULL in the layout that is invented for an ordinary topic */
    bool legacy;         /* it is an ordinary topic, or a partition of one */

    enum segment_origin origin;
    bool automatic;
    int64_t epoch, created_ms;
    int64_t sealed_epoch, sealed_ms; /* or NOT_SEALED */

    /* The rest is only for this folder. */
    int64_t record_id;
    int64_t quiet_since_ms; /* when it was last busy, or was sealed, by store_now_ms() */
    struct map owed;        /* the names of the subscriptions that have yet to finish it */
};

struct segments {
    VEC(struct segment *) list;
};

static inline bool segment_is_active(const struct segment *segment)
{
    return segment->sealed_epoch == NOT_SEALED;
}

/* Whether `older` may hold earlier messages for some keys of `newer`. */
static inline bool segment_precedes(const struct segment *older, const struct segment *newer)
{
    return older->id < newer->id && !newer->legacy && older->range.first <= newer->range.last &&
           newer->range.first <= older->range.last;
}

static inline bool segment_is_parent(const struct segment *parent, const struct segment *child)
{
    return parent->sealed_epoch == child->epoch && segment_precedes(parent, child);
}

/* Buckets divide the hashes of entries equally. This also serves one past the last bucket. */
static inline int32_t bucket_start(const struct segment *segment, int64_t bucket)
{
    return (int32_t)(bucket * HASHES / segment->buckets);
}

/* One of `count` equal ranges, of which the last takes what is left over. */
struct hash_range equal_range(int64_t place, int64_t count);

/* Returns NULL if there is no such segment. */
struct segment *layout_find(const struct segments *layout, int64_t id);

/* Returns the active segments in the order of their ranges. The caller frees the list. */
struct segments layout_active(const struct segments *layout);
int64_t layout_count_active(const struct segments *layout);
void segments_sort_by_range(struct segments *segments);

/* Returns a segment's parents, or else its children. The caller frees the list. */
struct segments segment_kin(const struct segment *segment, bool parents);

/* The active segment that a V5 producer would send the message to. Messages without a key take
 * turns, which `keyless` counts. */
struct segment *layout_choose(const struct segments *layout, const MessageMetadata *metadata,
                              int64_t *keyless);

/* The epoch is that of the newest segment, which is always active. So it never falls. */
static inline int64_t layout_epoch(const struct segments *layout)
{
    return layout->list.count > 0 ? (*vec_last(&layout->list))->epoch : 0;
}

static inline int64_t layout_next_id(const struct segments *layout)
{
    return layout->list.count > 0 ? (*vec_last(&layout->list))->id + 1 : 0;
}

/* Works out which segments are sealed, and since when. */
void layout_link(struct segments *layout);
