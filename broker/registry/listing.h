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
    struct names selected;                      /* the names behind one of those... */
    const struct topic_list_hash *selected_for; /* ...or NULL */

    /* While it has watchers, changes to persistent topics are kept and `gather` is started. */
    struct list watchers;
    VEC(struct topic_change) changes;
    int64_t changes_dropped; /* how many came before those */
    struct timer gather;
};

struct listings *listings_open(struct registry *registry);

/* Takes NULL too. No watcher may be left. */
void listings_close(struct listings *listings);

/* The namespace need not exist. Call listing_done() when finished with it. */
struct listing *listing_of(struct listings *listings, const char *namespace);

/* Frees it if it has neither watchers nor a namespace. */
void listing_done(struct listings *listings, struct listing *listing);

struct selection {
    CommandGetTopicsOfNamespace__Mode mode;
    const char *pattern; /* matched against base names; NULL for all */
};

/* The hash of the selected names. Unless it equals `known`, which may be NULL, the names are added
 * to `names`, which may be NULL too. */
enum err listing_select(struct listing *listing, struct selection selection, const char *known,
                        struct topic_list_hash *hash, struct names *names, struct error *error);

/* Forgets the changes before this one, counting from the first that it ever had. */
void listing_drop_changes(struct listing *listing, int64_t before);

static inline int64_t listing_change_count(const struct listing *listing)
{
    return listing->changes_dropped + (int64_t)listing->changes.count;
}
