#include "cli/common/typed.h"

#include "base/iso_time.h"
#include "base/text.h"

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
