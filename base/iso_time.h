/* Dates and times as ISO 8601 writes them. */
#pragma once

#include "base/core.h"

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

/* Returns the milliseconds since the epoch. */
static inline int64_t iso_time_ms(const struct iso_time *time)
{
    return time->day * HOURS(24) + time->nanos / 1000000 - SECONDS(time->offset_s);
}
