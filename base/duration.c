#include "base/duration.h"

struct short_text text_of_duration(int64_t ms)
{
    static const struct {
        int64_t ms;
        const char *name;
    } units[] = {
        {HOURS(24), "d"}, {HOURS(1), "h"}, {MINUTES(1), "m"}, {SECONDS(1), "s"}, {1, "ms"}};
    for (size_t i = 0; i < LENGTH(units); i++) {
        if (ms < units[i].ms)
            continue;
        int64_t rest = ms % units[i].ms;
        if (i + 1 == LENGTH(units) || rest < units[i + 1].ms)
            return text_short("%" PRId64 "%s", ms / units[i].ms, units[i].name);
        return text_short("%" PRId64 "%s %" PRId64 "%s", ms / units[i].ms, units[i].name,
                          rest / units[i + 1].ms, units[i + 1].name);
    }
    return text_short("0s");
}
