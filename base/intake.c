#include "base/intake.h"

#include "base/log.h"
#include "base/stream.h"

#define ROOM_FOR_CLAIMS (128 * MIB)
#define ROOM_FOR_REMNANTS (256 * MIB)

/* While others wait, a stream that has room must receive so much between two checks. */
#define CHECK_MS SECONDS(2)
#define LEAST_PROGRESS (128 * KIB)

void intake_init(struct intake *intake)
{
    *intake = (struct intake){.claims_room = ROOM_FOR_CLAIMS, .remnants_room = ROOM_FOR_REMNANTS};
    list_init(&intake->waiting);
    list_init(&intake->holding);
}

static void evict(struct stream *stream)
{
    stream->failure = "its input stays unfinished while others need the memory";
    log_warn("Closing the connection with %s: %s", stream->peer.text, stream->failure);
    stream_close(stream);
}

/* Claims */

static void on_check(struct timer *timer)
{
    struct stream *stream = container_of(timer, struct stream, claim.check);
    bool slow = stream->claim.progress < LEAST_PROGRESS;
    stream->claim.progress = 0;
    if (slow && !list_is_empty(&stream->env->intake.waiting))
        evict(stream);
    else
        timer_start(stream->env, timer, CHECK_MS);
}

/* A small claim passes larger ones, but each grant moves the turns on, so that none waits for ever.
 */
static void enqueue(struct intake *intake, struct claim *claim, size_t size)
{
    claim->state = CLAIM_WAITING;
    claim->size = size;
    claim->turn = intake->turn + size;
    struct list *next = &intake->waiting;
    while (next->previous != &intake->waiting &&
           container_of(next->previous, struct claim, waiting)->turn > claim->turn)
        next = next->previous;
    list_push(next, &claim->waiting);
    intake->waiting_count++;
}

static void dequeue(struct intake *intake, struct claim *claim)
{
    list_remove(&claim->waiting);
    intake->waiting_count--;
}

/* A unit that is larger than the whole room goes alone. */
static void grant_what_fits(struct env *env, const struct stream *asking)
{
    struct intake *intake = &env->intake;
    for (struct stream *stream;
         (stream = list_first(&intake->waiting, struct stream, claim.waiting));) {
        struct claim *claim = &stream->claim;
        if (intake->granted > 0 && intake->granted + claim->size > intake->claims_room)
            return;
        intake->granted += claim->size;
        intake->turn += claim->size / intake->waiting_count;
        dequeue(intake, claim);
        claim->state = CLAIM_GRANTED;
        claim->progress = 0;
        claim->check.fire = on_check;
        timer_start(env, &claim->check, CHECK_MS);
        if (stream != asking)
            stream_resume(stream);
    }
}

bool intake_claim(struct stream *stream, size_t size)
{
    struct intake *intake = &stream->env->intake;
    struct claim *claim = &stream->claim;
    if (size != claim->size) {
        if (claim->state == CLAIM_WAITING)
            dequeue(intake, claim);
        if (claim->state == CLAIM_GRANTED)
            intake->granted -= claim->size;
        timer_stop(stream->env, &claim->check);
        claim->state = CLAIM_NONE;
        claim->size = 0;
        if (size > 0)
            enqueue(intake, claim, size);
        grant_what_fits(stream->env, stream);
    }
    if (claim->state == CLAIM_WAITING)
        stream_pause(stream);
    return claim->state != CLAIM_WAITING;
}

/* Remnants */

void intake_hold(struct stream *stream, size_t size)
{
    struct intake *intake = &stream->env->intake;
    struct claim *claim = &stream->claim;
    intake->remnants -= claim->remnant;
    claim->remnant = claim->state == CLAIM_GRANTED ? 0 : size;
    intake->remnants += claim->remnant;
    list_remove(&claim->holding);
    if (claim->remnant == 0)
        return;
    while (intake->remnants > intake->remnants_room && !list_is_empty(&intake->holding))
        evict(list_first(&intake->holding, struct stream, claim.holding));
    list_push(&intake->holding, &claim->holding);
}
