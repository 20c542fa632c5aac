/* What the routes of scalable topics and of their segments share. */
#pragma once

#include "admin/pulsar/routes.h"

static inline struct scalable *request_scalable(const struct request *request)
{
    return scalable_of(request->broker->scalables, request->family);
}

static inline const char *segment_state(const struct segment *segment)
{
    return segment_is_active(segment) ? "ACTIVE" : "SEALED";
}

/* JSON lists segments in objects, under this key. */
static inline struct short_text segment_key(const struct segment *segment)
{
    return text_short("%" PRId64, segment->id);
}

/* Returns the ids of a segment's parents, or else of its children. */
json_t *segment_kin_ids(const struct segment *segment, bool parents);

/* Moves each subscription to the query's timestamp. */
enum err seek_to_timestamp(struct request *request, struct subscriptions found);

enum err get_scalable_stats(struct request *request);
enum err get_segment_stats(struct request *request);
