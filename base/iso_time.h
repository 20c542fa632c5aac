/* Dates and times as ISO 8601 writes them. */
#pragma once

#include "base/text.h"

#define NANOS_PER_S INT64_C(1000000000)
#define SECONDS_PER_DAY INT64_C(86400)

struct iso_time {
    int64_t day;      /* since 1970-01-01 */
    int64_t nanos;    /* since midnight */
    int64_t offset_s; /* ahead of UTC */
    bool has_date, has_time, has_offset;
};

/* Takes 2026-03-01, 12:30[:05[.250]], or both joined by a T and perhaps ended by Z or +01[:]00. */
bool iso_time_parse(const char *text, struct iso_time *time);

/* Reads a date with a time as milliseconds since the epoch. Without a zone it is UTC. */
bool date_parse(const char *text, int64_t *wall_ms);

/* Writes the parts that the time has, with as many groups of three decimals as it needs and at
 * least `least_decimals`. An offset is always Z. The text is empty for a year without four digits,
 * and for `nanos` that are no time of day. */
struct short_text iso_time_text(const struct iso_time *time, int least_decimals);

/* Returns the date and time that is `count` units after the epoch. */
struct iso_time iso_time_of_count(int64_t count, int64_t units_per_s);

/* Returns the milliseconds since the epoch. */
static inline int64_t iso_time_ms(const struct iso_time *time)
{
    return time->day * HOURS(24) + time->nanos / 1000000 - SECONDS(time->offset_s);
}
