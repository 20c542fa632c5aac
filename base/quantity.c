#include "base/quantity.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#define DAYS(n) (24 * HOURS(n))

/* The longest time is half of what fits, so that it can be added to any date. */
#define LONGEST_MS (INT64_MAX / 2)

/* A table of suffixes goes from the largest down, and ends with a row that has no names. */
struct suffix {
    const char *names[5]; /* the first is the one that is written */
    int64_t worth;        /* in milliseconds or bytes */
};

/* clang-format off */
static const struct suffix times[] = {
    {{"y", "year", "years"},                DAYS(365)},
    {{"w", "week", "weeks"},                DAYS(7)},
    {{"d", "day", "days"},                  DAYS(1)},
    {{"h", "hour", "hours"},                HOURS(1)},
    {{"m", "min", "minute", "minutes"},     MINUTES(1)},
    {{"s", "sec", "second", "seconds"},     SECONDS(1)},
    {{"ms", "millisecond", "milliseconds"}, 1},
    {{0}, 0},
};

static const struct suffix sizes[] = {
    {{"T", "TB", "Ti", "TiB"}, 1024 * GIB},
    {{"G", "GB", "Gi", "GiB"}, GIB},
    {{"M", "MB", "Mi", "MiB"}, MIB},
    {{"K", "KB", "Ki", "KiB"}, KIB},
    {{"B"},                    1},
    {{0}, 0},
};

static const struct {
    const struct suffix *suffixes;
    int64_t worth;
    enum unit of_flag; /* what a bare number counts after a flag of pulsar-admin */
} units[] = {
    [UNIT_NONE]         = {NULL,  1,          UNIT_NONE},
    [UNIT_MILLISECONDS] = {times, 1,          UNIT_SECONDS},
    [UNIT_SECONDS]      = {times, SECONDS(1), UNIT_SECONDS},
    [UNIT_MINUTES]      = {times, MINUTES(1), UNIT_SECONDS},
    [UNIT_BYTES]        = {sizes, 1,          UNIT_BYTES},
    [UNIT_MEGABYTES]    = {sizes, MIB,        UNIT_BYTES},
    [UNIT_GIGABYTES]    = {sizes, GIB,        UNIT_BYTES},
};
/* clang-format on */

/* Writing */

struct short_text text_of_quantity(int64_t count, enum unit unit)
{
    const struct suffix *suffix = units[unit].suffixes;
    int64_t amount;
    if (!suffix || count <= 0 || __builtin_mul_overflow(count, units[unit].worth, &amount))
        return text_short("%" PRId64, count);
    while (amount % suffix->worth != 0)
        suffix++;
    return text_short("%" PRId64 "%s", amount / suffix->worth, suffix->names[0]);
}

struct short_text text_of_duration(int64_t ms)
{
    if (ms <= 0)
        return text_short("0s");
    const struct suffix *large = times;
    while (large->worth > min(ms, DAYS(1)))
        large++;
    const struct suffix *small = large + 1;
    int64_t rest = small->worth ? ms % large->worth / small->worth : 0;
    if (rest == 0)
        return text_short("%" PRId64 "%s", ms / large->worth, large->names[0]);
    return text_short("%" PRId64 "%s %" PRId64 "%s", ms / large->worth, large->names[0], rest,
                      small->names[0]);
}

/* Reading */

static enum err expected(const char *text, enum unit unit, struct error *error)
{
    return error_set(error, ERR_INVALID, "Expected %s, not '%.60s'",
                     unit == UNIT_NONE               ? "a whole number"
                     : units[unit].suffixes == times ? "a time such as 90s, 10m, 1.5h or 7d"
                                                     : "a size such as 4096, 64K or 10G",
                     text);
}

static enum err too_large(const char *text, struct error *error)
{
    return error_set(error, ERR_INVALID, "%.60s is too large", text);
}

/* Reads a whole number with no suffix. JSON and YAML may write one as 60.0 or 1e6. */
static bool read_bare(const char *text, int64_t *count)
{
    double real;
    if (text_to_int(text, count))
        return true;
    if (strpbrk(text, "xX") || !text_to_real(text, &real) || fabs(real) >= 0x1p63)
        return false;
    *count = (int64_t)real;
    return (double)*count == real;
}

/* Reads a decimal number and its suffix, as exactly `*amount` / `*divisor` milliseconds or
 * bytes. */
static enum err read_suffixed(const char *text, enum unit unit, unsigned rules, int64_t *amount,
                              int64_t *divisor, struct error *error)
{
    const char *at = text + (*text == '-' || *text == '+');
    if (unit == UNIT_NONE || !isdigit((unsigned char)*at))
        return expected(text, unit, error);
    *amount = 0;
    *divisor = 1;
    for (bool pointed = false; isdigit((unsigned char)*at) || (*at == '.' && !pointed); at++) {
        if (*at == '.')
            pointed = true;
        else if (__builtin_mul_overflow(*amount, 10, amount) ||
                 __builtin_add_overflow(*amount, *at - '0', amount) ||
                 __builtin_mul_overflow(*divisor, pointed ? 10 : 1, divisor))
            return too_large(text, error);
    }
    at += strspn(at, " ");

    const struct suffix *suffix = units[unit].suffixes;
    if (suffix == times && text_equal(at, "M") && !(rules & QUANTITY_PULSAR_FLAG))
        return error_set(error, ERR_INVALID,
                         "%.60s could mean minutes or months. Write m for minutes, or d for days",
                         text);
    while (suffix->worth && text_choice(at, suffix->names) < 0)
        suffix++;
    if (!suffix->worth)
        return expected(text, unit, error);
    if (__builtin_mul_overflow(*amount, *text == '-' ? -suffix->worth : suffix->worth, amount))
        return too_large(text, error);
    return OK;
}

static bool is_unlimited(const char *text, unsigned rules)
{
    return (rules & QUANTITY_LIMIT) && strcasecmp(text, "unlimited") == 0;
}

static enum err parse_exact(const char *text, enum unit unit, unsigned rules, int64_t *count,
                            struct error *error)
{
    struct short_text one = text_of_quantity(1, unit);
    if (read_bare(text, count)) {
        if ((rules & QUANTITY_UNLABELLED) && *count > 0 && unit != UNIT_NONE && unit != UNIT_BYTES)
            return error_set(error, ERR_INVALID,
                             "%.60s does not say what it counts. Give its unit, as in %.60s%s",
                             text, text, one.text + 1);
        return OK;
    }
    int64_t amount, divisor;
    TRY(read_suffixed(text, unit, rules, &amount, &divisor, error));
    if (amount % divisor != 0 || amount / divisor % units[unit].worth != 0)
        return error_set(error, ERR_INVALID,
                         "%.60s is not a multiple of %s, which this is counted in", text, one.text);
    *count = amount / divisor / units[unit].worth;
    return OK;
}

static enum err parse_pulsar_flag(const char *text, enum unit unit, unsigned rules, int64_t *count,
                                  struct error *error)
{
    enum unit read_in = units[unit].of_flag;
    if (unit == UNIT_MILLISECONDS && !read_bare(text, count))
        read_in = unit;
    TRY(parse_exact(text, read_in, rules, count, error));
    int64_t amount;
    if (__builtin_mul_overflow(*count, units[read_in].worth, &amount) ||
        (units[unit].suffixes == times && (amount > LONGEST_MS || amount < -LONGEST_MS)))
        return too_large(text, error);

    bool rounds = units[unit].worth > units[read_in].worth;
    if (rounds && *count == -1)
        return OK;
    /* Pulsar turns a retention of 30s or 500K into none at all. */
    if (rounds && amount != 0 && amount < units[unit].worth)
        return error_set(error, ERR_INVALID, "Expected -1, 0 or at least %s, not '%.60s'",
                         text_of_quantity(1, unit).text, text);
    *count = amount / units[unit].worth;
    return OK;
}

enum err quantity_parse(const char *text, enum unit unit, unsigned rules, int64_t *count,
                        struct error *error)
{
    if (is_unlimited(text, rules)) {
        *count = -1;
        return OK;
    }
    return rules & QUANTITY_PULSAR_FLAG ? parse_pulsar_flag(text, unit, rules, count, error)
                                        : parse_exact(text, unit, rules, count, error);
}

enum err quantity_parse_real(const char *text, enum unit unit, unsigned rules, double *count,
                             struct error *error)
{
    if (text_to_real(is_unlimited(text, rules) ? "-1" : text, count))
        return OK;
    int64_t amount, divisor;
    TRY(read_suffixed(text, unit, rules, &amount, &divisor, error));
    *count = (double)amount / (double)divisor / (double)units[unit].worth;
    return OK;
}
