#include "base/iso_time.h"

#include <ctype.h>
#include <time.h>

#define NANOS_PER_S INT64_C(1000000000)

/* Each of these steps past what it takes. */

static bool take_mark(const char **at, char mark)
{
    return **at == mark && ++*at;
}

static bool take_number(const char **at, int digits, int highest, int *number)
{
    for (*number = 0; digits > 0 && isdigit((unsigned char)**at); digits--)
        *number = *number * 10 + (*(*at)++ - '0');
    return digits == 0 && *number <= highest;
}

static bool take_date(const char **at, int64_t *day)
{
    int year, month, day_of_month;
    if (!take_number(at, 4, 9999, &year) || !take_mark(at, '-') ||
        !take_number(at, 2, 12, &month) || !take_mark(at, '-') ||
        !take_number(at, 2, 31, &day_of_month))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day_of_month};
    *day = SECONDS(timegm(&date)) / HOURS(24);
    return date.tm_mon == month - 1; /* timegm() moves 30 February into March */
}

static bool take_minutes(const char **at, bool needs_colon, int64_t *seconds)
{
    int hour, minute;
    if (!take_number(at, 2, 23, &hour) || (!take_mark(at, ':') && needs_colon) ||
        !take_number(at, 2, 59, &minute))
        return false;
    *seconds = (int64_t)60 * (60 * hour + minute);
    return true;
}

static bool take_time(const char **at, int64_t *nanos)
{
    int64_t seconds;
    int second = 0;
    if (!take_minutes(at, true, &seconds) ||
        (take_mark(at, ':') && !take_number(at, 2, 59, &second)))
        return false;
    *nanos = (seconds + second) * NANOS_PER_S;
    if (take_mark(at, '.'))
        for (int64_t unit = NANOS_PER_S / 10; isdigit((unsigned char)**at); unit /= 10)
            *nanos += unit * (*(*at)++ - '0');
    return true;
}

static bool take_offset(const char **at, int64_t *offset_s)
{
    if (take_mark(at, 'Z'))
        return true;
    bool behind = take_mark(at, '-');
    if (!(behind || take_mark(at, '+')) || !take_minutes(at, false, offset_s))
        return false;
    *offset_s *= behind ? -1 : 1;
    return true;
}

bool iso_time_parse(const char *text, struct iso_time *time)
{
    *time = (struct iso_time){.has_date = text[strcspn(text, "-:")] == '-'};
    if (time->has_date && !take_date(&text, &time->day))
        return false;
    time->has_time = !time->has_date || take_mark(&text, 'T');
    if (time->has_time && !take_time(&text, &time->nanos))
        return false;
    time->has_offset = time->has_date && time->has_time && *text;
    return (!time->has_offset || take_offset(&text, &time->offset_s)) && !*text;
}

bool date_parse(const char *text, int64_t *wall_ms)
{
    struct iso_time time;
    if (!iso_time_parse(text, &time) || !time.has_date || !time.has_time)
        return false;
    *wall_ms = iso_time_ms(&time);
    return true;
}
