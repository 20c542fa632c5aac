/* The chunked messages that a topic has lately been sent. Clients give up a message if one of its
 * chunks comes twice, so a repeated chunk is dropped even without deduplication. How far each has
 * come is saved in the commit of the chunk. */
#pragma once

#include "broker/topic/producer.h"

enum chunk_verdict {
    CHUNK_REPEATED,
    CHUNK_CONTINUES, /* an unfinished message */
    CHUNK_OTHER,     /* it begins a message, or nothing is known of that */
};

enum chunk_verdict chunked_judge(const struct producer *producer, const struct message *chunk);

/* Whether a chunk before this one is missing. Clients judge a message by the receipt of its last
 * chunk, so such a chunk must have none. */
bool chunked_leaves_gap(const struct producer *producer, struct slice chunk);

/* Notes that the chunk is being stored. If it must be stored under another uuid, this returns the
 * message with that, and a reference for the caller to release. */
struct slice chunked_note(const struct producer *producer, const struct message *chunk);

/* Returns when it next has work, by store_now_ms(), or NEVER. */
int64_t chunked_expire(struct topic *topic);
void chunked_erase(struct topic *topic);
void chunked_free(struct topic *topic);
