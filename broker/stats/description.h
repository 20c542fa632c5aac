/* What stats say about the client behind a producer or a consumer. There may be tens of thousands,
 * so a description is one small block, and becomes JSON only when somebody asks. */
#pragma once

#include "base/stream.h"
#include "broker/stats/stats.h"

struct description;

/* Describes the client at the other end of `stream`. It takes the reference to `metadata`. That
 * and `role` may be NULL. */
struct description *description_new(const struct stream *stream, const char *version,
                                    const char *role, json_t *metadata);

/* Descriptions are counted. All of these take NULL, which is that of the broker's own clients. */
struct description *description_share(struct description *description);
void description_release(struct description *description);
struct client_stats description_stats(const struct description *description);
const char *description_role(const struct description *description);

static inline void description_release_at(struct description **description)
{
    description_release(*description);
}

/* Declares a description that is released when its block is left. */
#define SCRATCH_DESCRIPTION(name) \
    struct description *name __attribute__((cleanup(description_release_at)))
