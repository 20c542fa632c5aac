/* A namespace's bundles: consecutive ranges of the CRC-32 of its topics' names. One node owns them
 * all, so they only say which topics an operation on a bundle touches. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "base/vec.h"

struct bundles {
    VEC(uint32_t) boundaries; /* ascending, from 0 to UINT32_MAX */
};

/* A bundle runs from `low` up to, and not including, `high`. The last bundle includes `high`. */
struct bundle {
    uint32_t low, high;
};

uint32_t bundle_hash(const char *topic_name);
struct short_text bundle_name(struct bundle bundle);

static inline bool bundle_has(struct bundle bundle, uint32_t hash)
{
    return hash >= bundle.low && (hash < bundle.high || bundle.high == UINT32_MAX);
}

static inline size_t bundles_count(const struct bundles *bundles)
{
    return bundles->boundaries.count - 1;
}

static inline struct bundle bundles_at(const struct bundles *bundles, size_t index)
{
    return (struct bundle){bundles->boundaries.items[index], bundles->boundaries.items[index + 1]};
}

/* The place of the bundle that has this hash. */
size_t bundles_locate(const struct bundles *bundles, uint32_t hash);
struct bundle bundle_of_topic(const struct bundles *bundles, const char *topic_name);

/* Finds a current bundle by its name, which is like 0x00000000_0x40000000. */
enum err bundles_find(const struct bundles *bundles, const char *name, struct bundle *bundle,
                      struct error *error);

/* Fills zeroed `bundles` with `count` equal bundles. */
void bundles_divide(struct bundles *bundles, int64_t count);
void bundles_cut(struct bundles *bundles, uint32_t boundary);
void bundles_free(struct bundles *bundles);

/* These write and read Pulsar's BundlesData. JSON that names no bundles leaves `bundles` zeroed. */
json_t *bundles_to_json(const struct bundles *bundles);
enum err bundles_from_json(struct bundles *bundles, const json_t *json, struct error *error);
