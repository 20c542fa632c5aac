#include "broker/schema/comparison.h"

#include "base/text.h"

#include <stdio.h>

#define LONGEST_SHOWN 100 /* bytes of a field's name */

void comparison_end_walk(struct comparison *comparison)
{
    map_clear(&comparison->assumed, NULL);
    vec_free(&comparison->pairs);
    vec_free(&comparison->path);
}

static enum err exhaust(struct comparison *comparison, int bound, const char *unit)
{
    comparison->exhausted = true;
    return error_set(comparison->error, ERR_INCOMPATIBLE_SCHEMA,
                     "the schemas are too complex to compare within %d %s", bound, unit);
}

enum err comparison_step(struct comparison *comparison)
{
    if (++comparison->steps > MOST_COMPARISON_STEPS)
        return exhaust(comparison, MOST_COMPARISON_STEPS, "steps");
    return OK;
}

enum err comparison_enter(struct comparison *comparison, const char *field)
{
    TRY(comparison_step(comparison));
    if (comparison->path.count == DEEPEST_SCHEMA)
        return exhaust(comparison, DEEPEST_SCHEMA, "levels");
    vec_push(&comparison->path, field);
    return OK;
}

enum err comparison_leave(struct comparison *comparison, enum err outcome)
{
    comparison->path.count--;
    return outcome;
}

bool comparison_assume(struct comparison *comparison, int32_t reader, int32_t writer)
{
    int64_t pair = (int64_t)reader << 32 | writer;
    if (map_get_id(&comparison->assumed, pair))
        return false;
    map_put_id(&comparison->assumed, pair, comparison);
    vec_push(&comparison->pairs, pair);
    return true;
}

void comparison_retract(struct comparison *comparison, size_t count)
{
    while (comparison->pairs.count > count)
        map_remove_id(&comparison->assumed, comparison->pairs.items[--comparison->pairs.count]);
}

enum err comparison_mismatch(struct comparison *comparison, const char *format, ...)
{
    char reason[400];
    FORMAT_INTO(reason, format);

    /* The path is filled from its end, so that one too long to show keeps the innermost fields. */
    char path[400];
    char *start = path + sizeof(path);
    for (size_t i = comparison->path.count; i-- > 0;) {
        const char *field = comparison->path.items[i];
        size_t size = field ? strnlen(field, LONGEST_SHOWN) : 0;
        if (size >= (size_t)(start - path))
            break;
        if (field) {
            *--start = '.';
            start = memcpy(start - size, field, size);
        }
    }
    comparison->steps += comparison->path.count;
    int size = (int)(path + sizeof(path) - start) - 1;
    if (size < 0)
        return error_set(comparison->error, ERR_INCOMPATIBLE_SCHEMA, "%s", reason);
    return error_set(comparison->error, ERR_INCOMPATIBLE_SCHEMA, "field '%.*s': %s", size, start,
                     reason);
}
