/* Changes to records, sorted, so that they can be read on top of what LMDB has. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "storage/format/write_batch.h"

struct overlay_item {
    int64_t minor;
    struct slice value; /* without data if the record is deleted */
};

/* The changes to the records that share a table and a major. */
struct overlay_group {
    enum table table;
    int64_t major;
    int64_t deleted_before;
    VEC(struct overlay_item) items; /* ascending */
};

/* Zeroed memory is an empty overlay. */
struct overlay {
    struct map groups;
};

/* Adds the batch's changes to records. The overlay borrows their values. */
void overlay_add(struct overlay *overlay, const struct write_batch *batch);
void overlay_free(struct overlay *overlay);

/* NULL if none of these records has changed. */
const struct overlay_group *overlay_find(const struct overlay *overlay, enum table table,
                                         int64_t major);

/* Whether the record that LMDB has under this number is replaced or deleted. The group may be NULL.
 */
bool overlay_hides(const struct overlay_group *group, int64_t minor);
