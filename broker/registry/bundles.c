#include "broker/registry/bundles.h"

#include "broker/settings/settings.h"

#include <ctype.h>
#include <zlib.h>

uint32_t bundle_hash(const char *topic_name)
{
    return (uint32_t)crc32_z(0, (const Bytef *)topic_name, strlen(topic_name));
}

struct short_text bundle_name(struct bundle bundle)
{
    return text_short("0x%08x_0x%08x", bundle.low, bundle.high);
}

size_t bundles_locate(const struct bundles *bundles, uint32_t hash)
{
    return bisect(at, 1, bundles_count(bundles), bundles->boundaries.items[at] <= hash) - 1;
}

struct bundle bundle_of_topic(const struct bundles *bundles, const char *topic_name)
{
    return bundles_at(bundles, bundles_locate(bundles, bundle_hash(topic_name)));
}

/* Returns what follows the number, or NULL if there is none. */
static const char *read_boundary(const char *text, uint32_t *boundary)
{
    char *end;
    unsigned long long number = strtoull(text, &end, 0);
    *boundary = (uint32_t)number;
    return isdigit((unsigned char)*text) && number <= UINT32_MAX ? end : NULL;
}

enum err bundles_find(const struct bundles *bundles, const char *name, struct bundle *bundle,
                      struct error *error)
{
    const char *rest = read_boundary(name, &bundle->low);
    rest = rest && *rest == '_' ? read_boundary(rest + 1, &bundle->high) : NULL;
    if (!rest || *rest)
        return error_set(error, ERR_INVALID,
                         "Invalid bundle range: %s. It must look like 0x00000000_0x40000000", name);
    struct bundle current = bundles_at(bundles, bundles_locate(bundles, bundle->low));
    if (current.low != bundle->low || current.high != bundle->high)
        return error_set(error, ERR_INVALID,
                         "Invalid upper boundary for bundle %s. Expected upper boundary of %s",
                         name, bundle_name(current).text);
    return OK;
}

void bundles_divide(struct bundles *bundles, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        vec_push(&bundles->boundaries, (uint32_t)(i * ((INT64_C(1) << 32) / count)));
    vec_push(&bundles->boundaries, UINT32_MAX);
}

void bundles_cut(struct bundles *bundles, uint32_t boundary)
{
    size_t index = bundles_locate(bundles, boundary);
    if (boundary != bundles_at(bundles, index).low && boundary != UINT32_MAX)
        vec_insert(&bundles->boundaries, index + 1, boundary);
}

void bundles_free(struct bundles *bundles)
{
    vec_free(&bundles->boundaries);
}

json_t *bundles_to_json(const struct bundles *bundles)
{
    json_t *boundaries = json_array();
    vec_each(boundary, &bundles->boundaries)
        json_array_append_new(boundaries, json_sprintf("0x%08x", *boundary));
    return json_pack("{so si}", "boundaries", boundaries, "numBundles",
                     (int)bundles_count(bundles));
}

static enum err read_boundaries(struct bundles *bundles, const json_t *texts, struct error *error)
{
    bool has_start = false;
    bool has_end = false;
    bundles_divide(bundles, 1);
    for (size_t i = 0; i < json_array_size(texts); i++) {
        uint32_t boundary;
        const char *rest = read_boundary(json_text_in(texts, i), &boundary);
        if (!rest || *rest)
            return error_set(error, ERR_BAD_REQUEST,
                             "boundaries must look like 0x40000000, not '%s'",
                             json_text_in(texts, i));
        has_start |= boundary == 0;
        has_end |= boundary == UINT32_MAX;
        bundles_cut(bundles, boundary);
    }
    if (!has_start || !has_end)
        return error_set(error, ERR_BAD_REQUEST,
                         "Input bundles do not cover the whole hash range. first:%s, last:%s. They "
                         "must run from 0x00000000 to 0xffffffff",
                         json_text_in(texts, 0), json_text_in(texts, json_array_size(texts) - 1));
    return OK;
}

enum err bundles_from_json(struct bundles *bundles, const json_t *json, struct error *error)
{
    const json_t *texts = json_object_get(json, "boundaries");
    int64_t count = 0;
    TRY(json_check_object(json, "bundles", error));
    TRY(json_check_strings(texts, "boundaries", error));
    TRY(json_read_int(json_object_get(json, "numBundles"), "numBundles", 0, MOST_BUNDLES, &count,
                      error));
    if (json_array_size(texts) > MOST_BUNDLES + 1)
        return error_set(error, ERR_BAD_REQUEST, "boundaries may make at most %d bundles",
                         MOST_BUNDLES);
    if (json_array_size(texts) > 0)
        return read_boundaries(bundles, texts, error);
    if (count > 0)
        bundles_divide(bundles, count);
    return OK;
}
