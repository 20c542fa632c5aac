#include "base/iso_time.h"

#include <ctype.h>
#include <time.h>

/* These are 0000-01-01 and 9999-12-31. */
#define FIRST_DAY (-719528)
#define LAST_DAY 2932896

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

struct iso_time iso_time_of_count(int64_t count, int64_t units_per_s)
{
    int64_t per_day = units_per_s * SECONDS_PER_DAY, rest = count % per_day;
    return (struct iso_time){
        .day = count / per_day - (rest < 0),
        .nanos = (rest < 0 ? rest + per_day : rest) * (NANOS_PER_S / units_per_s),
        .has_date = true,
        .has_time = true,
    };
}

struct short_text iso_time_text(const struct iso_time *time, int least_decimals)
{
    struct short_text date = {0}, clock = {0};
    int64_t fraction = time->nanos % NANOS_PER_S;
    if (time->day < FIRST_DAY || time->day > LAST_DAY || time->nanos < 0 ||
        time->nanos >= SECONDS_PER_DAY * NANOS_PER_S)
        return date;
    struct tm parts;
    gmtime_r(&(time_t){time->day * SECONDS_PER_DAY + time->nanos / NANOS_PER_S}, &parts);
    int decimals = fraction % 1000 ? 9 : fraction % 1000000 ? 6 : fraction ? 3 : 0;
    decimals = (int)max(decimals, least_decimals);
    if (time->has_date)
        date = text_short("%04d-%02d-%02d%s", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                          time->has_time ? "T" : "");
    if (time->has_time)
        clock = text_short("%02d:%02d:%02d%.*s", parts.tm_hour, parts.tm_min, parts.tm_sec,
                           decimals + (decimals > 0), text_short(".%09" PRId64, fraction).text);
    return text_short("%s%s%s", date.text, clock.text, time->has_offset ? "Z" : "");
}
