#include "cli/common/typed.h"

#include "base/iso_time.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>

/* A whole number, times the factor of the unit letter that may follow it. */
static bool parse_scaled(const char *text, const char *units, const int64_t *factors,
                         int64_t *result)
{
    char *end;
    errno = 0;
    *result = strtoll(text, &end, 10);
    if (errno || end == text)
        return false;
    const char *unit = strchr(units, tolower((unsigned char)*end));
    return !*end ||
           (unit && !end[1] && !__builtin_mul_overflow(*result, factors[unit - units], result));
}

bool size_parse(const char *text, int64_t *bytes)
{
    return parse_scaled(text, "kmgt", (int64_t[]){KIB, MIB, GIB, 1024 * GIB}, bytes);
}

bool duration_parse(const char *text, int64_t *seconds)
{
    return parse_scaled(text, "smhdwy", (int64_t[]){1, 60, 3600, 86400, 604800, 31536000},
                        seconds) &&
           *seconds >= INT32_MIN && *seconds <= INT64_MAX / 2000;
}

bool date_parse(const char *text, int64_t *wall_ms)
{
    struct iso_time time;
    if (!iso_time_parse(text, &time) || !time.has_date || !time.has_time)
        return false;
    *wall_ms = iso_time_ms(&time);
    return true;
}

bool message_id_parse(const char *text, int64_t *ledger, int64_t *entry)
{
    const char *colon = strchr(text, ':');
    *ledger = *entry = text_equal(text, "latest") ? INT64_MAX : -1;
    if (!colon)
        return text_equal(text, "latest") || text_equal(text, "earliest");
    return text_to_int(text_short("%.*s", (int)(colon - text), text).text, ledger) &&
           text_to_int(colon + 1, entry);
}
