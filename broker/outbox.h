/* Where "nothing is confirmed before it is durable" is enforced, for both protocols.
 *
 * A handler changes what it must and writes its reply here at once. The reply is held until every
 * change made before it is on disk, and replies leave in the order written. So handlers are
 * synchronous, and nothing in flight points at a producer, a consumer or a topic. */
#pragma once

#include "base/stream.h"
#include "storage/store.h"

struct outbox {
    struct stream *stream;
    struct store *store;
    struct list held; /* one parcel per commit awaited, the oldest first */
    size_t held_bytes;
    bool ending;
};

void outbox_init(struct outbox *outbox, struct stream *stream, struct store *store);
void outbox_destroy(struct outbox *outbox);

/* Returns where a reply of `size` bytes goes. */
uint8_t *outbox_reserve(struct outbox *outbox, size_t size);
void outbox_write(struct outbox *outbox, const void *bytes, size_t size);

/* Whether a delivery may pass through the outbox. After a no, the stream's on_writable follows. */
bool outbox_is_writable(struct outbox *outbox);

/* Stops reading, and closes the stream once the replies have left. */
void outbox_end(struct outbox *outbox);

/* Call after each request: stops reading from a client whose replies pile up, or that has had its
 * share of the turn. Call outbox_resume() from the stream's on_writable. */
void outbox_push_back(struct outbox *outbox, enum effort effort);
void outbox_resume(struct outbox *outbox);

/* Call after a send, and while a large one arrives. If too much waits for the disk, it stops
 * reading until a commit. */
void outbox_keep_pace_with_disk(struct outbox *outbox);
