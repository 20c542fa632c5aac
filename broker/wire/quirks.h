/* Where the client libraries differ, and how a connection's is told. */
#pragma once

#include "proto/frame.h"

struct quirks {
    /* It acknowledges a batch only once the application has had every member; see renumber.h. */
    bool needs_whole_batches;
    /* The others close the connection on REACHED_END_OF_TOPIC. */
    bool hears_end_of_topic;
    /* It has to match patterns by itself, and takes a frame of any size. */
    bool takes_long_lists;
    /* A SEND's sequence id is the first of its batch, and the members count on from there. */
    bool gives_first_id;
    /* It reuses the memory of a reply about a schema that comes before it has begun to wait. */
    bool races_schema_replies;
    /* It empties its queue when a seek is answered, and misses what another thread still holds. */
    bool races_seek_replies;

    /* It matches a refusal to a batch by the SEND's id. Java goes by the highest. */
    bool refusal_has_send_id;
    /* On any other code it reconnects, and sends the same again. */
    bool refusal_is_checksum_error;
    /* It stops listening for receipts, and reports every later send as failed. */
    bool refusal_ends_producer;
    /* As Pulsar's replicator, it goes on with the next send unless told PersistenceError. */
    bool replicates_past_refusal;

    /* A replicator adds its own fields to a message of the full size, and Pulsar's discards one
     * that then exceeds what CONNECTED has announced. */
    enum {
        HEADROOM_NEVER,
        /* Applications cut chunks and batches by that size, so it waits until a replicator comes.
         */
        HEADROOM_ON_DEMAND,
        HEADROOM_ALWAYS,
    } headroom;
};

/* What such a client is announced beyond maxMessageSize, out of FRAME_PADDING. */
#define SIZE_HEADROOM KIB

const struct quirks *quirks_of(const CommandConnect *connect);
