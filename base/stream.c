#include "base/stream.h"

#include "base/turn.h"

/* Writers are asked to wait beyond this much output in one stream, or in all of them. */
#define ROOM_PER_STREAM (2 * MIB)
#define ROOM_OVERALL (96 * MIB) /* some way short of the bound in base/output_budget.h */

/* Each stream has this much room regardless, so that those who keep up are not held back by those
 * who do not. */
#define ROOM_ASSURED (64 * KIB)
#define ROOM_WHEN_FULL (8 * KIB)

#define LINGER_MS SECONDS(2)

#define LARGEST_PAGE (64 * KIB)
#define MOST_IDLE_SLICES 16 /* that a stream without output keeps room for */
#define INPUT_SLACK (4 * KIB)

/* One stream's requests may take this much of a turn. */
#define SHARE_US (TURN_PART_US / 2)

static void on_linger_over(struct timer *timer)
{
    stream_close(container_of(timer, struct stream, linger));
}

void stream_init(struct stream *stream, struct env *env, const struct stream_transport *transport)
{
    *stream = (struct stream){.env = env, .transport = transport, .linger.fire = on_linger_over};
    list_push(&env->streams, &stream->link);
}

void stream_init_over(struct stream *stream, struct stream *carrier,
                      const struct stream_transport *transport)
{
    stream_init(stream, carrier->env, transport);
    stream->peer = carrier->peer;
    list_remove(&carrier->link);
}

void stream_attach(struct stream *stream, const struct stream_handler *handler, void *owner)
{
    stream->handler = handler;
    stream->owner = owner;
    stream->transport->set_reading(stream, true);
}

/* Input */

void stream_expect(struct stream *stream, size_t size)
{
    stream->expected = size;
}

void stream_note_gathered(struct stream *stream, size_t size, size_t most)
{
    stream->gathered = size;
    stream->most_gathered = most;
}

/* A peer that only announces a large unit gets memory in step with what it has sent. Input that
 * waits out a pause is parsed again before more is read, and so needs no slack until then. */
static size_t capacity_for(const struct stream *stream, size_t received)
{
    return stream->expected > received
               ? (size_t)min((int64_t)stream->expected, max(32 * (int64_t)received, INPUT_SMALL))
               : received + (stream->paused ? 0 : INPUT_SLACK);
}

/* Returns the size of the large unit that is under way, or 0. */
static size_t room_needed(const struct stream *stream, size_t received)
{
    if (stream->expected > received && capacity_for(stream, received) > INPUT_SMALL)
        return stream->expected;
    return stream->gathered > INPUT_SMALL ? stream->most_gathered : 0;
}

static void keep_input(struct stream *stream, struct slice rest, size_t capacity)
{
    size_t needed = stream->expected > rest.size ? rest.size + 1 : capacity;
    stream->input_size = rest.size;
    if (rest.size > 0 && rest.owner && rest.data == rest.owner->bytes &&
        rest.owner->capacity >= needed)
        return;
    struct buffer *kept = NULL;
    if (rest.size > 0) {
        kept = buffer_new(capacity);
        memcpy(kept->bytes, rest.data, rest.size);
    }
    buffer_release(stream->input);
    stream->input = kept;
}

/* Parsing takes the time from the turn_has_time() that must come before it. */
static void parse(struct stream *stream, struct slice input)
{
    const struct turn *turn = &stream->env->turn;
    if (stream->share.turn != turn->number) {
        stream->share.turn = turn->number;
        stream->share.end_us = turn->now_us + SHARE_US;
    }
    stream->expected = 0;
    size_t used = stream_is_reading(stream) ? stream->handler->on_input(stream->owner, input) : 0;
    if (stream->state == STREAM_CLOSED)
        return;
    struct slice rest = slice_from(input, stream->state == STREAM_OPEN ? used : input.size);
    bool has_room = input_reserve(stream, room_needed(stream, rest.size));
    keep_input(stream, rest, has_room ? capacity_for(stream, rest.size) : rest.size + INPUT_SLACK);
    input_hold(stream, stream->gathered + (stream->input ? stream->input->capacity : 0));
}

bool stream_input_space(struct stream *stream, uint8_t **space, size_t *size)
{
    if (stream->state != STREAM_OPEN)
        return false;
    if (stream->input) {
        *space = stream->input->bytes + stream->input_size;
        *size = stream->input->capacity - stream->input_size;
    }
    /* What is read now has to wait, and is better left with the kernel. */
    if (stream->env->turn.part_is_over)
        *size = min(*size, stream->input ? INPUT_SMALL : INPUT_SLACK);
    return stream->input != NULL;
}

static void await_turn(struct stream *stream, struct list *queue)
{
    stream_pause(stream, PAUSE_TURN);
    list_push(queue, &stream->resumed);
}

void stream_yield(struct stream *stream)
{
    if (stream->state == STREAM_OPEN)
        await_turn(stream, &stream->env->overran);
}

void stream_check_share(struct stream *stream)
{
    struct env *env = stream->env;
    stream->share.effort = 0;
    turn_has_time(env);
    if (stream->share.turn == env->turn.number && env->turn.now_us >= stream->share.end_us)
        stream_yield(stream);
}

void stream_received(struct stream *stream, const uint8_t *data, size_t size)
{
    if (stream->state != STREAM_OPEN)
        return;
    stream->reservation.progress += size;
    bool late = !turn_has_time(stream->env);
    /* A large unit is parsed before it waits, or it would lose its reservation. */
    if (late && stream->reservation.state == RESERVATION_NONE)
        await_turn(stream, &stream->env->resumed);
    parse(stream, stream->input ? slice_of_buffer(stream->input, stream->input_size + size)
                                : slice_of(data, size));
    if (late && stream_is_reading(stream))
        await_turn(stream, &stream->env->resumed);
}

void stream_input_ended(struct stream *stream)
{
    stream->input_ended = true;
    if (stream->state == STREAM_OPEN && stream->handler->on_end)
        stream->handler->on_end(stream->owner);
    else if (stream->state == STREAM_OPEN || stream->queued_bytes == 0)
        stream_close(stream);
}

void stream_pause(struct stream *stream, enum pause_reason reason)
{
    if (stream->state != STREAM_OPEN)
        return;
    bool was_reading = !stream->paused;
    stream->paused |= reason;
    if (!was_reading)
        return;
    input_note_pause(stream);
    stream->transport->set_reading(stream, false);
}

void stream_resume(struct stream *stream, enum pause_reason reason)
{
    if (!(stream->paused & reason) || stream->state != STREAM_OPEN)
        return;
    if (stream->paused == reason)
        await_turn(stream, &stream->env->resumed);
    stream->paused &= ~reason;
}

static void take_turn(struct stream *stream)
{
    list_remove(&stream->resumed);
    stream->paused &= ~PAUSE_TURN;
    if (stream->paused)
        return;
    stream->transport->set_reading(stream, true);
    if (stream->input)
        parse(stream, slice_of_buffer(stream->input, stream->input_size));
}

/* Streams that ask for little go ahead of those that have overrun their share. One of those always
 * goes first, so that they all get on. */
void streams_parse_resumed(struct env *env)
{
    for (bool first = true; !list_is_empty(&env->resumed) || !list_is_empty(&env->overran);
         first = false) {
        struct stream *light = list_first(&env->resumed, struct stream, resumed);
        struct stream *heavy = list_first(&env->overran, struct stream, resumed);
        if (heavy && heavy->share.turn == env->turn.number)
            heavy = NULL;
        struct stream *next = first ? heavy ?: light : light ?: heavy;
        if (!next || !turn_has_time(env))
            return;
        take_turn(next);
        if (first && next == heavy)
            turn_begin_part(env);
    }
}

/* Output */

void stream_flush_soon(struct stream *stream)
{
    list_push(&stream->env->unflushed, &stream->unflushed);
}

static void count_queued(struct stream *stream, size_t size)
{
    stream->queued_bytes += size;
    stream->env->queued_bytes += size;
    stream_flush_soon(stream);
}

uint8_t *stream_reserve(struct stream *stream, size_t size)
{
    if (stream->spare < size || stream->output.count == 0) {
        /* Pages grow while small writes follow one another, so that a lone reply stays cheap. */
        size_t filled = stream->spare > 0 ? vec_last(&stream->output)->size : 0;
        stream->spare = max(size + 256, min(filled * 4, LARGEST_PAGE));
        vec_push(&stream->output, slice_of_buffer(buffer_new(stream->spare), 0));
        output_pin(stream, vec_last(&stream->output)->owner);
    }
    struct slice *last = vec_last(&stream->output);
    uint8_t *space = (uint8_t *)last->data + last->size;
    last->size += size;
    stream->spare -= size;
    count_queued(stream, size);
    return space;
}

void stream_write(struct stream *stream, struct slice bytes)
{
    if (bytes.owner && bytes.size >= PACK_BELOW) {
        vec_push(&stream->output, slice_share(bytes));
        output_pin(stream, bytes.owner);
        stream->spare = 0;
        count_queued(stream, bytes.size);
    } else if (bytes.size > 0) {
        memcpy(stream_reserve(stream, bytes.size), bytes.data, bytes.size);
    }
}

bool streams_are_overloaded(const struct env *env)
{
    return env->queued_bytes >= ROOM_OVERALL || output_budget_is_full(env);
}

bool stream_is_writable(struct stream *stream)
{
    const struct env *env = stream->env;
    bool room = stream->queued_bytes < ROOM_WHEN_FULL ||
                (!output_budget_is_full(env) &&
                 (int64_t)stream->queued_bytes <
                     (env->queued_bytes >= ROOM_OVERALL ? ROOM_ASSURED : ROOM_PER_STREAM));
    stream->awaits_writable |= !room;
    return room && stream->state == STREAM_OPEN;
}

static void drop_output(struct stream *stream, size_t size)
{
    stream->queued_bytes -= size;
    stream->env->queued_bytes -= size;
    size_t whole = 0;
    for (; whole < stream->output.count && stream->output.items[whole].size <= size; whole++) {
        size -= stream->output.items[whole].size;
        output_unpin(stream, stream->output.items[whole].owner);
        slice_release(stream->output.items[whole]);
    }
    vec_remove(&stream->output, 0, whole);
    if (stream->output.count > 0) {
        stream->output.items[0] = slice_from(stream->output.items[0], size);
        return;
    }
    stream->spare = 0;
    if (stream->output.capacity > MOST_IDLE_SLICES)
        vec_free(&stream->output);
}

static void finish_output(struct stream *stream)
{
    timer_start_within(stream->env, &stream->linger, LINGER_MS);
    if (stream->input_ended)
        stream_close(stream);
    else
        stream->transport->shut_down(stream);
}

void stream_sent(struct stream *stream, size_t size)
{
    drop_output(stream, size);
    output_note_sent(stream, size);
    if (stream->paused)
        stream->reservation.progress += size;
    if (stream->state == STREAM_ENDING && stream->queued_bytes == 0)
        finish_output(stream);
    if (stream->state == STREAM_OPEN && stream->queued_bytes == 0 && stream->on_drained)
        stream->on_drained(stream->owner);
    if (stream->state == STREAM_OPEN && stream->awaits_writable &&
        stream->queued_bytes < ROOM_PER_STREAM / 2) {
        stream->awaits_writable = false;
        if (stream->handler->on_writable)
            stream->handler->on_writable(stream->owner);
    }
}

void streams_flush(struct env *env)
{
    while (!list_is_empty(&env->unflushed) && turn_has_time(env)) {
        struct stream *stream = list_pop(&env->unflushed, struct stream, unflushed);
        if (stream->state != STREAM_CLOSED)
            stream->transport->flush(stream);
        output_note_sent(stream, 0);
    }
    output_budget_enforce(env);
}

/* Closing */

void stream_end(struct stream *stream)
{
    if (stream->state != STREAM_OPEN)
        return;
    list_remove(&stream->resumed);
    stream->state = STREAM_ENDING;
    stream->transport->set_reading(stream, !stream->input_ended);
    if (stream->queued_bytes == 0)
        finish_output(stream);
}

void streams_end_all(struct env *env, int64_t within_ms)
{
    list_each(struct stream, stream, &env->streams, link) {
        stream_end(stream);
        timer_start_within(env, &stream->linger, within_ms);
    }
}

void stream_close(struct stream *stream)
{
    if (stream->state == STREAM_CLOSED)
        return;
    stream->state = STREAM_CLOSED;
    list_remove(&stream->resumed);
    input_reserve(stream, 0);
    input_hold(stream, 0);
    output_forfeit(stream);
    stream->transport->close(stream);
}

void streams_close_all(struct env *env)
{
    list_each(struct stream, stream, &env->streams, link)
        stream_close(stream);
}

bool stream_wind_down(struct stream *stream)
{
    return !stream->handler || !stream->handler->on_closing ||
           stream->handler->on_closing(stream->owner);
}

void stream_closed(struct stream *stream)
{
    if (stream->handler)
        stream->handler->on_closed(stream->owner);
    drop_output(stream, stream->queued_bytes);
    output_forget(stream);
    timer_stop(stream->env, &stream->linger);
    vec_free(&stream->output);
    buffer_release(stream->input);
    list_remove(&stream->unflushed);
    list_remove(&stream->link);
}
