#include "base/map.h"

#define uthash_malloc(size) allocate(size)
#define HASH_FUNCTION(key, size, hash)  \
    do {                                \
        if ((size) == sizeof(uint64_t)) \
            (hash) = hash_of_word(key); \
        else                            \
            HASH_JEN(key, size, hash);  \
    } while (0)
#include <uthash.h>

/* Most maps are tiny, and there are several for each topic. */
#undef HASH_INITIAL_NUM_BUCKETS
#undef HASH_INITIAL_NUM_BUCKETS_LOG2
#define HASH_INITIAL_NUM_BUCKETS 4U
#define HASH_INITIAL_NUM_BUCKETS_LOG2 2U

/* Ids mostly count up, and the golden ratio spreads such a run evenly. The low bits choose the
 * bucket, so the best bits of the product go there. */
static inline unsigned hash_of_word(const void *key)
{
    uint64_t word;
    memcpy(&word, key, sizeof(word));
    return (unsigned)__builtin_bswap64(word * UINT64_C(0x9e3779b97f4a7c15));
}

struct map_node {
    UT_hash_handle hh;
    void *value;
    char key[];
};

/* NOLINTBEGIN: the findings here are all inside uthash's macros. */

/* Inlined, it hashes and compares an id as one word. */
__attribute__((always_inline)) static inline struct map_node *find(const struct map *map,
                                                                   const void *key, size_t size)
{
    struct map_node *node;
    HASH_FIND(hh, map->nodes, key, size, node);
    return node;
}

static void insert(struct map *map, const void *key, size_t size, void *value)
{
    struct map_node *node = allocate(sizeof(*node) + size);
    node->value = value;
    memcpy(node->key, key, size);
    HASH_ADD(hh, map->nodes, key, size, node);
    /* uthash would double the table for any one long chain, and so faster than the keys grow. */
    UT_hash_table *table = node->hh.tbl;
    table->noexpand = 1;
    if (table->num_items > table->num_buckets)
        HASH_EXPAND_BUCKETS(hh, table, 0);
}

static void *erase(struct map *map, struct map_node *node)
{
    if (!node)
        return NULL;
    void *value = node->value;
    HASH_DEL(map->nodes, node);
    free(node);
    return value;
}

/* NOLINTEND */

static void *value_of(const struct map_node *node)
{
    return node ? node->value : NULL;
}

void *map_get(const struct map *map, const char *name)
{
    return value_of(find(map, name, strlen(name)));
}

void map_put(struct map *map, const char *name, void *value)
{
    insert(map, name, strlen(name), value);
}

void *map_remove(struct map *map, const char *name)
{
    return erase(map, find(map, name, strlen(name)));
}

void *map_get_id(const struct map *map, int64_t id)
{
    return value_of(find(map, &id, sizeof(id)));
}

void map_put_id(struct map *map, int64_t id, void *value)
{
    insert(map, &id, sizeof(id), value);
}

void *map_remove_id(struct map *map, int64_t id)
{
    return erase(map, find(map, &id, sizeof(id)));
}

void *map_get_bytes(const struct map *map, const void *key, size_t size)
{
    return value_of(find(map, key, size));
}

void map_set_bytes(struct map *map, const void *key, size_t size, void *value)
{
    struct map_node *node = find(map, key, size);
    if (!value)
        erase(map, node);
    else if (node)
        node->value = value;
    else
        insert(map, key, size, value);
}

void *map_first(const struct map *map)
{
    return value_of(map->nodes);
}

void *map_last(const struct map *map)
{
    return map->nodes ? container_of(map->nodes->hh.tbl->tail, struct map_node, hh)->value : NULL;
}

size_t map_count(const struct map *map)
{
    return HASH_COUNT(map->nodes);
}

void map_clear(struct map *map, void (*release)(void *value))
{
    while (map->nodes) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): erasing the head moves `nodes` on */
        void *value = erase(map, map->nodes);
        if (release)
            release(value);
    }
}

void map_each_name(const struct map *map,
                   void (*visit)(void *context, const char *name, size_t size), void *context)
{
    for (const struct map_node *node = map->nodes; node; node = node->hh.next)
        visit(context, node->key, node->hh.keylen);
}

void *map_next(struct map_walk *walk)
{
    struct map_node *node = walk->next;
    if (node)
        walk->next = node->hh.next;
    return value_of(node);
}
