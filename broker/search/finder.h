/* A finder looks for the stored messages that match a query. On the loop, a walk chooses and reads
 * a lot. On LANE_SEARCH, a sieve decodes and judges it. They take turns, and only when the owner
 * asks for more, so a finder holds one lot and takes at most one processor. */
#pragma once

#include "broker/search/sieve.h"

struct finder_options {
    struct query query; /* the finder takes it over */
    struct line_style style;
    bool wants_messages; /* in place of lines */
    void (*wake)(void *owner);
    void *owner;
};

struct finder_counts {
    struct walk_counts walk;
    struct sieve_counts sieve;
};

struct finder;

struct finder *finder_open(struct registry *registry, const struct schemas *schemas,
                           const struct finder_options *options);

/* `finder` may be NULL. A job of its own may still be running, and frees it. */
void finder_close(struct finder *finder);

/* Starts on a course, at first or once the last is over. Add topics to the walk that it returns.
 * With `room` used up, the finder is over, unless it `counts_rest`. */
struct walk *finder_begin(struct finder *finder, const struct course *course, int64_t room,
                          bool counts_rest);

/* Yields the next matches, which may be none, and last until the next call. `*findings` is NULL
 * while the finder is at work: call again after `wake`, or within a second. */
enum err finder_step(struct finder *finder, const struct findings **findings, struct error *error);

/* These may follow a step that has yielded findings. A finder that is over is *complete* if it has
 * looked at every message. */
bool finder_is_over(const struct finder *finder);
bool finder_is_complete(const struct finder *finder);
void finder_use_up_room(struct finder *finder);

/* The counts of all its courses, up to the last findings. */
const struct finder_counts *finder_counts(const struct finder *finder);
