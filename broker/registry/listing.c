#include "broker/registry/listing.h"

/* Changes within this time go out as one update, since each costs a hash of the whole list. */
#define GATHER_MS 20

#define MOST_HASHES 256

struct listings {
    struct registry_observer observer;
    struct registry *registry;
    struct map by_namespace;
};

static void listing_free(void *memory)
{
    struct listing *listing = memory;
    INVARIANT(list_is_empty(&listing->watchers));
    timer_stop(listing->registry->host->env, &listing->gather);
    listing_drop_changes(listing, listing_change_count(listing));
    vec_free(&listing->topics);
    vec_free(&listing->selected.list);
    map_clear(&listing->hashes, free);
    free(listing->namespace);
    free(listing);
}

/* Following the registry */

/* Only V5 clients can use a scalable topic, and they have a list of their own. */
static bool is_listed(const struct family *family)
{
    return !family->scalable && !topic_name_is_internal(family->name);
}

static void note_change(struct registry_observer *observer, const struct topic *topic, bool added)
{
    struct listings *listings = container_of(observer, struct listings, observer);
    struct listing *listing =
        map_get(&listings->by_namespace, topic_family(topic)->namespace->name);
    if (!listing || !is_listed(topic_family(topic)))
        return;
    listing->sorted = false;
    listing->selected_for = NULL;
    map_clear(&listing->hashes, free);
    if (list_is_empty(&listing->watchers) || !topic_is_persistent(topic))
        return;
    vec_push(&listing->changes, (struct topic_change){text_copy(topic_name(topic)),
                                                      text_copy(topic_family(topic)->name), added});
    timer_start_within(listings->registry->host->env, &listing->gather, GATHER_MS);
}

static void on_topic_added(struct registry_observer *observer, UNUSED struct family *family,
                           struct topic *topic)
{
    note_change(observer, topic, true);
}

static void on_topic_deleted(struct registry_observer *observer, UNUSED struct family *family,
                             struct topic *topic)
{
    note_change(observer, topic, false);
}

static void on_namespace_deleted(struct registry_observer *observer, struct namespace *namespace)
{
    struct listings *listings = container_of(observer, struct listings, observer);
    const struct listing *listing = map_get(&listings->by_namespace, namespace->name);
    if (listing && list_is_empty(&listing->watchers))
        listing_free(map_remove(&listings->by_namespace, namespace->name));
}

void listing_drop_changes(struct listing *listing, int64_t before)
{
    size_t count = before - listing->changes_dropped;
    for (size_t i = 0; i < count; i++) {
        free(listing->changes.items[i].name);
        free(listing->changes.items[i].family_name);
    }
    vec_remove(&listing->changes, 0, count);
    listing->changes_dropped = before;
    if (listing->changes.count == 0)
        vec_free(&listing->changes);
}

/* Keeping */

struct listings *listings_open(struct registry *registry)
{
    struct listings *listings = allocate(sizeof(*listings));
    *listings = (struct listings){.observer = {.on_topic_added = on_topic_added,
                                               .on_topic_deleted = on_topic_deleted,
                                               .on_namespace_deleted = on_namespace_deleted},
                                  .registry = registry};
    list_push(&registry->observers, &listings->observer.link);
    return listings;
}

void listings_close(struct listings *listings)
{
    if (!listings)
        return;
    list_remove(&listings->observer.link);
    map_clear(&listings->by_namespace, listing_free);
    free(listings);
}

struct listing *listing_of(struct listings *listings, const char *namespace)
{
    struct listing *listing = map_get(&listings->by_namespace, namespace);
    if (listing)
        return listing;
    listing = allocate(sizeof(*listing));
    *listing = (struct listing){.registry = listings->registry, .namespace = text_copy(namespace)};
    list_init(&listing->watchers);
    map_put(&listings->by_namespace, namespace, listing);
    return listing;
}

void listing_done(struct listings *listings, struct listing *listing)
{
    if (list_is_empty(&listing->watchers) &&
        !map_get(&listings->registry->namespaces, listing->namespace))
        listing_free(map_remove(&listings->by_namespace, listing->namespace));
}

/* Selecting */

static int by_name(const void *a, const void *b)
{
    return strcmp(topic_name((*(struct topic *const *)a)), topic_name((*(struct topic *const *)b)));
}

static void sort(struct listing *listing)
{
    const struct namespace *namespace = map_get(&listing->registry->namespaces, listing->namespace);
    listing->topics.count = 0;
    if (namespace)
        map_each(struct family, family, &namespace->families)
            if (is_listed(family))
                family_each(topic, family)
                    vec_push(&listing->topics, topic);
    if (listing->topics.count > 1)
        qsort(listing->topics.items, listing->topics.count, vec_item_size(&listing->topics),
              by_name);
    listing->sorted = true;
}

static enum err collect(struct listing *listing, CommandGetTopicsOfNamespace__Mode mode,
                        struct topic_pattern *pattern, struct names *names, struct error *error)
{
    if (!listing->sorted)
        sort(listing);
    const struct family *family = NULL;
    bool wanted = false;
    vec_each(topic, &listing->topics) {
        if (topic_family(*topic) != family) {
            family = topic_family(*topic);
            wanted = mode != (family_is_persistent(family)
                                  ? COMMAND_GET_TOPICS_OF_NAMESPACE__MODE__NON_PERSISTENT
                                  : COMMAND_GET_TOPICS_OF_NAMESPACE__MODE__PERSISTENT);
            if (wanted && pattern)
                TRY(topic_pattern_match(pattern, family->name, &wanted, error));
        }
        if (wanted)
            vec_push(&names->list, (char *)topic_name(*topic));
    }
    return OK;
}

/* Fills the listing's `selected`, and keeps the hash of those names under `key`. */
static enum err reselect(struct listing *listing, struct selection selection, const char *key,
                         struct error *error)
{
    struct topic_pattern *pattern = NULL;
    if (selection.pattern)
        TRY(topic_pattern_compile(selection.pattern, &pattern, error));
    listing->selected_for = NULL;
    listing->selected.list.count = 0;
    enum err err = collect(listing, selection.mode, pattern, &listing->selected, error);
    topic_pattern_free(pattern);
    TRY(err);
    struct topic_list_hash *hash = map_get(&listing->hashes, key);
    if (!hash && map_count(&listing->hashes) == MOST_HASHES)
        map_clear(&listing->hashes, free);
    if (!hash) {
        hash = allocate(sizeof(*hash));
        *hash = topic_list_hash(listing->selected.list.items, listing->selected.list.count);
        map_put(&listing->hashes, key, hash);
    }
    listing->selected_for = hash;
    return OK;
}

static bool is_known(const struct topic_list_hash *hash, const char *known)
{
    return known && text_equal(known, hash->text);
}

enum err listing_select(struct listing *listing, struct selection selection, const char *known,
                        struct topic_list_hash *hash, struct names *names, struct error *error)
{
    SCRATCH_ARENA(arena);
    const char *key = arena_format(&arena, "%d %d %s", selection.mode, !selection.pattern,
                                   selection.pattern ?: "");
    const struct topic_list_hash *found = map_get(&listing->hashes, key);
    if (!found || (names && !is_known(found, known) && found != listing->selected_for)) {
        TRY(reselect(listing, selection, key, error));
        found = listing->selected_for;
    }
    *hash = *found;
    if (names && !is_known(hash, known) && listing->selected.list.count > 0)
        vec_append(&names->list, listing->selected.list.items, listing->selected.list.count);
    return OK;
}
