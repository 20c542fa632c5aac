#include "broker/dispatch/feed.h"

struct last_message feed_last_message(struct feed *feed)
{
    static const struct last_message none = {{-1, -1}, -1};
    struct ledger *ledger = feed->ledger;
    if (ledger->first == ledger->committed)
        return none;
    struct entry_info info = ledger_info(ledger, ledger->committed - 1);
    int64_t ttl_ms = SECONDS(feed->policies.message_ttl_s);
    if (ttl_ms > 0 && info.stored_ms + ttl_ms <= store_now_ms(ledger->store))
        return none;
    return (struct last_message){ledger_position(ledger, ledger->committed - 1),
                                 info.flags & ENTRY_BATCH ? (int32_t)info.messages - 1 : -1};
}
