/* Scalable topics. Each segment is a topic of a scalable family, so storing, dispatching and every
 * policy work as they do for partitions. This folder decides which segments there are, and which
 * consumer has which.
 *
 * A change of layout makes the children, gives them every subscription and terminates the parents
 * in one commit, so no crash leaves it half done. An operation that fails changes nothing. */
#pragma once

#include "broker/policy/auto_scale_rules.h"
#include "broker/scalable/layout.h"

struct scalables;

/* A scalable topic, or an ordinary one for as long as V5 clients are using it. */
struct scalable {
    struct scalables *all;
    char *name;            /* topic://..., even for an ordinary topic */
    struct family *family; /* NULL unless it is a scalable topic */
    struct segments layout;
    struct map groups;   /* by subscription; see group.h */
    const char *blocked; /* Pulsar's word for what keeps it from scaling, or NULL */

    /* The rest is only for this folder. */
    struct list watchers;
    struct auto_scale policy;
    int64_t changed_ms[ORIGIN_COUNT]; /* by store_now_ms(), or 0 for not since the start */
    struct timer news, scaling, pruning;
};

/* The topics must have their subscriptions. `scalables` may be NULL when it is closed. */
enum err scalables_open(struct registry *registry, struct scalables **opened, struct error *error);
void scalables_close(struct scalables *scalables);

/* Scalable topics that are stored stay even if this fails, so that they can be read and deleted. */
enum err scalables_check_enabled(const struct scalables *scalables, struct error *error);

/* Returns NULL unless the family is scalable, and not set aside. */
struct scalable *scalable_of(const struct scalables *scalables, const struct family *family);

/* Finds what a V5 client means by either name of a topic. With `may_create`, the name's scheme says
 * which kind is created. A watch or a group must follow, or else scalable_release(). */
enum err scalable_obtain(struct scalables *scalables, const struct topic_name *name,
                         bool may_create, struct scalable **scalable, struct error *error);

/* Frees an ordinary or deleted topic's, unless it is in use. */
void scalable_release(struct scalable *scalable);

/* Watching. A watcher sets its callback, which may not change anything here. */

struct layout_watcher {
    struct list link;
    struct scalable *scalable;
    void (*on_change)(struct layout_watcher *watcher);
};

void layout_watch(struct scalable *scalable, struct layout_watcher *watcher);
void layout_unwatch(struct layout_watcher *watcher);

/* This is told of each scalable topic that is created, about to be deleted, or given other
 * properties. Unlink `link` to stop. */
struct scalables_watcher {
    struct list link;
    void (*on_change)(struct scalables_watcher *watcher, const struct family *family);
};

void scalables_watch(struct scalables *scalables, struct scalables_watcher *watcher);

/* Whether the family is scalable, and has all of `properties`, which may be NULL. */
bool scalable_matches(const struct family *family, json_t *properties);

/* Changing; see changes.c */

enum err scalable_create(struct scalables *scalables, const struct topic_name *name,
                         int64_t segments, json_t *properties, struct error *error);

/* The partitions become the sealed parents of as many segments. Unless `force` is set, it refuses a
 * topic with clients that could not follow. */
enum err scalable_migrate(struct scalables *scalables, const struct topic_name *name, bool force,
                          struct error *error);

/* What is left of a migrated topic goes too. */
enum err scalable_delete(struct scalable *scalable, bool force, struct error *error);

enum err scalable_split(struct scalable *scalable, int64_t id, struct error *error);
enum err scalable_merge(struct scalable *scalable, int64_t id, int64_t other_id,
                        struct error *error);
enum err scalable_rebucket(struct scalable *scalable, int64_t id, int64_t buckets,
                           struct error *error);

/* Deletes a segment with its messages. An empty one takes the place of one that was active. */
enum err segment_delete(struct segment *segment, bool force, struct error *error);

/* Subscriptions; see order.c. One that a client makes on any segment is made on all of them. */

/* Gives the subscription to each segment that lacks it, at the earliest message or at the end. */
enum err scalable_subscribe(struct scalable *scalable, const char *name, bool from_start,
                            struct error *error);

/* The older segment that the subscription must finish before it reads this one, or NULL. */
const struct segment *segment_awaited(const struct segment *segment, const char *subscription);
