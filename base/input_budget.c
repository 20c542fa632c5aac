#include "base/input_budget.h"

#include "base/log.h"
#include "base/stream.h"

#define RESERVATIONS_BUDGET (128 * MIB)
#define REMNANTS_BUDGET (256 * MIB)

/* While others wait, a stream that has room must receive so much between two checks. */
#define CHECK_MS SECONDS(2)
#define LEAST_PROGRESS (128 * KIB)

void input_budget_init(struct input_budget *budget)
{
    *budget = (struct input_budget){.most_granted = RESERVATIONS_BUDGET,
                                    .most_remnants = REMNANTS_BUDGET};
    list_init(&budget->waiting);
    list_init(&budget->holding);
}

static void evict(struct stream *stream)
{
    stream->failure = "its input stays unfinished while others need the memory";
    log_warn("Closing the connection with %s: %s", stream->peer.text, stream->failure);
    stream_close(stream);
}

/* Reservations */

/* A peer that leaves its output unread brings the pause on itself, and could keep its room for
 * ever.
 */
static bool is_excused(const struct stream *stream)
{
    return stream->reservation.was_paused && stream->state == STREAM_OPEN &&
           stream->queued_bytes < INPUT_SMALL;
}

static void on_check(struct timer *timer)
{
    struct stream *stream = container_of(timer, struct stream, reservation.check);
    bool slow = stream->reservation.progress < LEAST_PROGRESS && !is_excused(stream);
    stream->reservation.progress = 0;
    stream->reservation.was_paused = stream->paused;
    if (slow && !list_is_empty(&stream->env->input_budget.waiting))
        evict(stream);
    else
        timer_start(stream->env, timer, CHECK_MS);
}

/* A small reservation passes larger ones, but each grant moves the turns on, so that none waits for
 * ever. */
static void enqueue(struct input_budget *budget, struct reservation *reservation, size_t size)
{
    reservation->state = RESERVATION_WAITING;
    reservation->size = size;
    reservation->turn = budget->turn + size;
    struct list *next = &budget->waiting;
    while (next->previous != &budget->waiting &&
           container_of(next->previous, struct reservation, waiting)->turn > reservation->turn)
        next = next->previous;
    list_push(next, &reservation->waiting);
    budget->waiting_count++;
}

static void dequeue(struct input_budget *budget, struct reservation *reservation)
{
    list_remove(&reservation->waiting);
    budget->waiting_count--;
}

/* A unit that is larger than the whole room goes alone. */
static void grant_what_fits(struct env *env, const struct stream *asking)
{
    struct input_budget *budget = &env->input_budget;
    for (struct stream *stream;
         (stream = list_first(&budget->waiting, struct stream, reservation.waiting));) {
        struct reservation *reservation = &stream->reservation;
        if (budget->granted > 0 && budget->granted + reservation->size > budget->most_granted)
            return;
        budget->granted += reservation->size;
        budget->turn += reservation->size / budget->waiting_count;
        dequeue(budget, reservation);
        reservation->state = RESERVATION_GRANTED;
        reservation->progress = 0;
        reservation->was_paused = stream == asking && stream->paused;
        reservation->check.fire = on_check;
        timer_start(env, &reservation->check, CHECK_MS);
        if (stream != asking)
            stream_resume(stream, PAUSE_INPUT_BUDGET);
    }
}

bool input_reserve(struct stream *stream, size_t size)
{
    struct input_budget *budget = &stream->env->input_budget;
    struct reservation *reservation = &stream->reservation;
    if (size != reservation->size) {
        if (reservation->state == RESERVATION_WAITING)
            dequeue(budget, reservation);
        if (reservation->state == RESERVATION_GRANTED)
            budget->granted -= reservation->size;
        timer_stop(stream->env, &reservation->check);
        reservation->state = RESERVATION_NONE;
        reservation->size = 0;
        if (size > 0)
            enqueue(budget, reservation, size);
        grant_what_fits(stream->env, stream);
    }
    if (reservation->state == RESERVATION_WAITING)
        stream_pause(stream, PAUSE_INPUT_BUDGET);
    else
        stream_resume(stream, PAUSE_INPUT_BUDGET);
    return reservation->state != RESERVATION_WAITING;
}

/* Remnants */

void input_hold(struct stream *stream, size_t size)
{
    struct input_budget *budget = &stream->env->input_budget;
    struct reservation *reservation = &stream->reservation;
    budget->remnants -= reservation->remnant;
    bool counts = reservation->state == RESERVATION_WAITING ||
                  (reservation->state == RESERVATION_NONE && !stream->paused);
    reservation->remnant = counts ? size : 0;
    budget->remnants += reservation->remnant;
    list_remove(&reservation->holding);
    if (reservation->remnant == 0)
        return;
    while (budget->remnants > budget->most_remnants && !list_is_empty(&budget->holding))
        evict(list_first(&budget->holding, struct stream, reservation.holding));
    list_push(&budget->holding, &reservation->holding);
}

void input_note_pause(struct stream *stream)
{
    stream->reservation.was_paused = true;
    if (stream->reservation.state == RESERVATION_NONE)
        input_hold(stream, 0);
}
