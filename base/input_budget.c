#include "base/input_budget.h"

#include "base/log.h"
#include "base/stream.h"

#define ROOM_FOR_CLAIMS (128 * MIB)
#define ROOM_FOR_REMNANTS (256 * MIB)

/* While others wait, a stream that has room must receive so much between two checks. */
#define CHECK_MS SECONDS(2)
#define LEAST_PROGRESS (128 * KIB)

void input_room_init(struct input_room *room)
{
    *room =
        (struct input_room){.most_granted = ROOM_FOR_CLAIMS, .most_remnants = ROOM_FOR_REMNANTS};
    list_init(&room->waiting);
    list_init(&room->holding);
}

static void evict(struct stream *stream)
{
    stream->failure = "its input stays unfinished while others need the memory";
    log_warn("Closing the connection with %s: %s", stream->peer.text, stream->failure);
    stream_close(stream);
}

/* Claims */

/* A peer that leaves its output unread brings the pause on itself, and could keep its room for
 * ever.
 */
static bool is_excused(const struct stream *stream)
{
    return stream->claim.was_paused && stream->state == STREAM_OPEN &&
           stream->queued_bytes < INPUT_SMALL;
}

static void on_check(struct timer *timer)
{
    struct stream *stream = container_of(timer, struct stream, claim.check);
    bool slow = stream->claim.progress < LEAST_PROGRESS && !is_excused(stream);
    stream->claim.progress = 0;
    stream->claim.was_paused = stream->paused;
    if (slow && !list_is_empty(&stream->env->input_room.waiting))
        evict(stream);
    else
        timer_start(stream->env, timer, CHECK_MS);
}

/* A small claim passes larger ones, but each grant moves the turns on, so that none waits for ever.
 */
static void enqueue(struct input_room *room, struct claim *claim, size_t size)
{
    claim->state = CLAIM_WAITING;
    claim->size = size;
    claim->turn = room->turn + size;
    struct list *next = &room->waiting;
    while (next->previous != &room->waiting &&
           container_of(next->previous, struct claim, waiting)->turn > claim->turn)
        next = next->previous;
    list_push(next, &claim->waiting);
    room->waiting_count++;
}

static void dequeue(struct input_room *room, struct claim *claim)
{
    list_remove(&claim->waiting);
    room->waiting_count--;
}

/* A unit that is larger than the whole room goes alone. */
static void grant_what_fits(struct env *env, const struct stream *asking)
{
    struct input_room *room = &env->input_room;
    for (struct stream *stream;
         (stream = list_first(&room->waiting, struct stream, claim.waiting));) {
        struct claim *claim = &stream->claim;
        if (room->granted > 0 && room->granted + claim->size > room->most_granted)
            return;
        room->granted += claim->size;
        room->turn += claim->size / room->waiting_count;
        dequeue(room, claim);
        claim->state = CLAIM_GRANTED;
        claim->progress = 0;
        claim->was_paused = stream == asking && stream->paused;
        claim->check.fire = on_check;
        timer_start(env, &claim->check, CHECK_MS);
        if (stream != asking)
            stream_resume(stream, PAUSE_INPUT_ROOM);
    }
}

bool input_claim(struct stream *stream, size_t size)
{
    struct input_room *room = &stream->env->input_room;
    struct claim *claim = &stream->claim;
    if (size != claim->size) {
        if (claim->state == CLAIM_WAITING)
            dequeue(room, claim);
        if (claim->state == CLAIM_GRANTED)
            room->granted -= claim->size;
        timer_stop(stream->env, &claim->check);
        claim->state = CLAIM_NONE;
        claim->size = 0;
        if (size > 0)
            enqueue(room, claim, size);
        grant_what_fits(stream->env, stream);
    }
    if (claim->state == CLAIM_WAITING)
        stream_pause(stream, PAUSE_INPUT_ROOM);
    else
        stream_resume(stream, PAUSE_INPUT_ROOM);
    return claim->state != CLAIM_WAITING;
}

/* Remnants */

void input_hold(struct stream *stream, size_t size)
{
    struct input_room *room = &stream->env->input_room;
    struct claim *claim = &stream->claim;
    room->remnants -= claim->remnant;
    bool counts = claim->state == CLAIM_WAITING || (claim->state == CLAIM_NONE && !stream->paused);
    claim->remnant = counts ? size : 0;
    room->remnants += claim->remnant;
    list_remove(&claim->holding);
    if (claim->remnant == 0)
        return;
    while (room->remnants > room->most_remnants && !list_is_empty(&room->holding))
        evict(list_first(&room->holding, struct stream, claim.holding));
    list_push(&room->holding, &claim->holding);
}

void input_note_pause(struct stream *stream)
{
    stream->claim.was_paused = true;
    if (stream->claim.state == CLAIM_NONE)
        input_hold(stream, 0);
}
