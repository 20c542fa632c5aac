#include "broker/dispatch/topic_core.h"

static const struct last_message none = {{-1, -1}, -1};

static struct last_message last_compacted(struct feed *feed)
{
    struct ledger *compacted = feed->compacted.ledger;
    if (!compacted || compacted->committed == 0)
        return none;
    int64_t seq = ledger_info(compacted, compacted->committed - 1).origin;
    return (struct last_message){ledger_position(feed->ledger, seq), feed->compacted.last_member};
}

struct last_message feed_stored_message(struct feed *feed, int64_t seq)
{
    struct entry_info info = ledger_info(feed->ledger, seq);
    return (struct last_message){ledger_position(feed->ledger, seq),
                                 info.flags & ENTRY_BATCH ? (int32_t)info.messages - 1 : -1};
}

static struct last_message last_stored(struct feed *feed, int64_t from)
{
    int64_t seq = txn_buffer_last_live(feed, feed_read_end(feed));
    return seq < max(from, feed->ledger->first) ? none : feed_stored_message(feed, seq);
}

struct last_message feed_last_readable(struct feed *feed, bool compacted)
{
    struct last_message last = last_stored(feed, compacted ? feed->compacted.horizon : 0);
    return last.position.entry_id < 0 && compacted ? last_compacted(feed) : last;
}

struct last_message feed_last_message(struct feed *feed)
{
    struct last_message last = last_stored(feed, 0);
    return last.position.entry_id < 0 ? last_compacted(feed) : last;
}

int64_t feed_find_time(struct feed *feed, int64_t publish_ms)
{
    struct ledger *compacted = feed->compacted.ledger;
    int64_t seq = ledger_search(feed->ledger, feed->ledger->first, BY_PUBLISH_TIME, publish_ms);
    int64_t place = compacted ? ledger_search(compacted, 0, BY_PUBLISH_TIME, publish_ms) : 0;
    return compacted && place < compacted->committed
               ? min(seq, ledger_info(compacted, place).origin)
               : seq;
}
