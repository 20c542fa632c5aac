/* Sizes and lengths of time, as people write them: 64K, 10GB, 1.5h or "7 days". Flags, settings and
 * init files all read them here, and the console's lib/quantity.js takes the same spellings. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* A unit says what a number counts. A rate has the unit of what it counts in each period. */
enum unit {
    UNIT_NONE,
    UNIT_MILLISECONDS,
    UNIT_SECONDS,
    UNIT_MINUTES,
    UNIT_BYTES,
    UNIT_MEGABYTES,
    UNIT_GIGABYTES,
};

enum quantity_rule {
    /* The quantity is a limit, so "unlimited" stands for -1. */
    QUANTITY_LIMIT = 1,
    /* The name beside it does not tell the unit, so a bare number above 0 can only count bytes. */
    QUANTITY_UNLABELLED = 2,
    /* As for a flag of pulsar-admin: a bare number counts seconds or bytes, M among times is a
     * minute, and what is left over of a minute or a megabyte is dropped. */
    QUANTITY_PULSAR_FLAG = 4,
};

/* Reads `text` as a whole count of `unit`, which a bare number is already. `rules` is a set of
 * `enum quantity_rule`. The error is ERR_INVALID, and does not say what the quantity is for. */
enum err quantity_parse(const char *text, enum unit unit, unsigned rules, int64_t *count,
                        struct error *error);

/* Reads a count that may have a fraction. */
enum err quantity_parse_real(const char *text, enum unit unit, unsigned rules, double *count,
                             struct error *error);

/* Writes a count in the largest unit that holds it exactly, as in "90s" or "10G". It is a bare
 * number if it is not above 0, has no unit or is too large for one. */
struct short_text text_of_quantity(int64_t count, enum unit unit);

/* Writes a time in its two largest units, as in "7d", "1h 30m" or "2s 500ms". A negative one is
 * "0s". */
struct short_text text_of_duration(int64_t ms);
