/* A hash map from a name or a number to a pointer. It copies keys and does not own values.
 * A walk follows the order of insertion, so that a simulated run replays exactly. */
#pragma once

#include "base/core.h"

/* Zeroed memory is an empty map. */
struct map {
    struct map_node *nodes;
};

/* A key that is put must be absent. Removing returns the value, or NULL if there was none. */
void *map_get(const struct map *map, const char *name);
void map_put(struct map *map, const char *name, void *value);
void *map_remove(struct map *map, const char *name);

void *map_get_id(const struct map *map, int64_t id);
void map_put_id(struct map *map, int64_t id, void *value);
void *map_remove_id(struct map *map, int64_t id);

/* These take keys of any bytes. Setting replaces a value, and setting NULL removes it. */
void *map_get_bytes(const struct map *map, const void *key, size_t size);
void map_set_bytes(struct map *map, const void *key, size_t size, void *value);

size_t map_count(const struct map *map);

static inline bool map_is_empty(const struct map *map)
{
    return !map->nodes;
}

/* Returns the value that has been there longest, or NULL. */
void *map_first(const struct map *map);

/* Returns the value that was put last, or NULL. */
void *map_last(const struct map *map);

/* Empties the map, passing each value to `release` unless that is NULL. */
void map_clear(struct map *map, void (*release)(void *value));

void map_each_name(const struct map *map,
                   void (*visit)(void *context, const char *name, size_t size), void *context);

struct map_walk {
    struct map_node *next;
    bool running;
};

void *map_next(struct map_walk *walk);

/* The loop's body may remove the current item, and no other. */
#define map_each(type, item, map)                                                 \
    for (struct map_walk item##_walk = {(map)->nodes, true}; item##_walk.running; \
         item##_walk.running = false)                                             \
        for (type * item; (item = map_next(&item##_walk));)
