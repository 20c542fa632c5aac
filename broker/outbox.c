#include "broker/outbox.h"

/* This is well above what dispatch queues, so a busy consumer's acknowledgements are still read. */
#define MOST_UNSENT (8 * MIB)
#define MOST_DELIVERIES_HELD MIB

struct parcel {
    struct store_waiter waiter;
    struct outbox *outbox;
    struct list link;
    VEC(uint8_t) bytes;
};

void outbox_init(struct outbox *outbox, struct stream *stream, struct store *store)
{
    *outbox = (struct outbox){.stream = stream, .store = store};
    list_init(&outbox->held);
}

static void parcel_free(struct parcel *parcel)
{
    parcel->outbox->held_bytes -= parcel->bytes.count;
    list_remove(&parcel->waiter.link);
    list_remove(&parcel->link);
    vec_free(&parcel->bytes);
    free(parcel);
}

void outbox_destroy(struct outbox *outbox)
{
    list_each(struct parcel, parcel, &outbox->held, link)
        parcel_free(parcel);
}

static void on_durable(struct store_waiter *waiter)
{
    struct parcel *parcel = container_of(waiter, struct parcel, waiter);
    struct outbox *outbox = parcel->outbox;
    stream_write(outbox->stream, slice_of(parcel->bytes.items, parcel->bytes.count));
    parcel_free(parcel);
    stream_resume(outbox->stream, PAUSE_DISK);
    if (outbox->ending)
        outbox_end(outbox);
    else
        outbox_resume(outbox);
}

uint8_t *outbox_reserve(struct outbox *outbox, size_t size)
{
    int64_t barrier = store_barrier(outbox->store);
    bool holding = !list_is_empty(&outbox->held);
    if (!holding && store_has_passed(outbox->store, barrier))
        return stream_reserve(outbox->stream, size);

    struct parcel *parcel =
        holding ? container_of(outbox->held.previous, struct parcel, link) : NULL;
    if (!holding || parcel->waiter.barrier < barrier) {
        parcel = allocate(sizeof(*parcel));
        *parcel = (struct parcel){.waiter.done = on_durable, .outbox = outbox};
        list_push(&outbox->held, &parcel->link);
        store_wait(outbox->store, &parcel->waiter);
    }
    vec_reserve(&parcel->bytes, size);
    parcel->bytes.count += size;
    outbox->held_bytes += size;
    return parcel->bytes.items + parcel->bytes.count - size;
}

void outbox_write(struct outbox *outbox, const void *bytes, size_t size)
{
    if (size > 0)
        memcpy(outbox_reserve(outbox, size), bytes, size);
}

bool outbox_is_writable(struct outbox *outbox)
{
    struct stream *stream = outbox->stream;
    bool room = outbox->held_bytes == 0 ||
                (outbox->held_bytes < MOST_DELIVERIES_HELD && !streams_are_overloaded(stream->env));
    stream->awaits_writable |= !room;
    return room && stream_is_writable(stream);
}

void outbox_end(struct outbox *outbox)
{
    outbox->ending = true;
    stream_pause(outbox->stream, PAUSE_ENDING);
    if (list_is_empty(&outbox->held))
        stream_end(outbox->stream);
}

/* True while too much output waits. A commit or on_writable follows, so the caller may pause. */
static bool is_backed_up(struct outbox *outbox)
{
    return outbox->held_bytes >= MOST_UNSENT ||
           (!stream_is_writable(outbox->stream) && (outbox->stream->queued_bytes >= MOST_UNSENT ||
                                                    streams_are_overloaded(outbox->stream->env)));
}

void outbox_push_back(struct outbox *outbox, enum effort effort)
{
    if (is_backed_up(outbox))
        stream_pause(outbox->stream, PAUSE_OUTPUT);
    stream_note_request(outbox->stream, effort);
}

void outbox_resume(struct outbox *outbox)
{
    if (outbox->stream->paused & PAUSE_OUTPUT && !is_backed_up(outbox))
        stream_resume(outbox->stream, PAUSE_OUTPUT);
}

void outbox_keep_pace_with_disk(struct outbox *outbox)
{
    if (!store_is_congested(outbox->store))
        return;
    outbox_reserve(outbox, 0); /* so that it has a commit to wait for */
    stream_pause(outbox->stream, PAUSE_DISK);
}
