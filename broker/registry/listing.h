/* A namespace's topics in the order of their names, and the latest changes to them. All the clients
 * that poll or watch it share one listing, so each costs little more than its own pattern. */
#pragma once

#include "broker/registry/registry.h"
#include "proto/frame.h"
#include "proto/topic_pattern.h"

struct listings;

struct topic_change {
    char *name, *family_name;
    bool added;
};

struct names {
    VEC(char *) list; /* borrowed */
};

struct listing {
    struct registry *registry;
    char *namespace;
    VEC(struct topic *) topics;
    bool sorted;                                /* `topics` is up to date */
    struct map hashes;                          /* by mode and pattern, since the last change */
    struct names selected;                      /* the names behind the hash `selected_for` */
    const struct topic_list_hash *selected_for; /* one of `hashes`, or NULL */

    /* While the listing has watchers, it keeps the changes to persistent topics and starts
     * `gather`. */
    struct list watchers;
    VEC(struct topic_change) changes;
    int64_t changes_dropped; /* how many came before those */
    struct timer gather;
};

struct listings *listings_open(struct registry *registry);

/* `listings` may be NULL, and must have no watcher left. */
void listings_close(struct listings *listings);

/* Finds or starts a listing, whose namespace need not exist. Call listing_done() afterwards. */
struct listing *listing_of(struct listings *listings, const char *namespace);

/* Frees the listing if it has neither watchers nor a namespace. */
void listing_done(struct listings *listings, struct listing *listing);

struct selection {
    CommandGetTopicsOfNamespace__Mode mode;
    const char *pattern; /* matched against base names; NULL for all */
};

/* Yields the hash of the selected names. Unless that equals `known`, the names are added to
 * `names`. Either may be NULL. */
enum err listing_select(struct listing *listing, struct selection selection, const char *known,
                        struct topic_list_hash *hash, struct names *names, struct error *error);

/* Forgets the changes whose numbers are below `before`. The listing's first change had number 0. */
void listing_drop_changes(struct listing *listing, int64_t before);

static inline int64_t listing_change_count(const struct listing *listing)
{
    return listing->changes_dropped + (int64_t)listing->changes.count;
}
