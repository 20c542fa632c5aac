#include "base/output_budget.h"

#include "base/log.h"
#include "base/stream.h"

#define ROOM (128 * MIB)

/* A stream lags while it pins this much, and has stalled if it sends so little in so long. */
#define LAGGING_FROM (32 * KIB)
#define LEAST_PROGRESS (128 * KIB)
#define STALLED_AFTER_MS SECONDS(5)

void output_budget_init(struct output_budget *budget)
{
    *budget = (struct output_budget){.most = ROOM};
    list_init(&budget->lagging);
}

void output_pin(struct stream *stream, struct buffer *buffer)
{
    stream->output_share.pinned += buffer->capacity;
    if (buffer->outputs++ == 0)
        stream->env->output_budget.pinned += buffer->capacity;
}

void output_unpin(struct stream *stream, struct buffer *buffer)
{
    stream->output_share.pinned -= buffer->capacity;
    if (--buffer->outputs == 0)
        stream->env->output_budget.pinned -= buffer->capacity;
}

void output_hold(struct stream *stream, int64_t change)
{
    stream->output_share.pinned += change;
    stream->env->output_budget.pinned += change;
    output_note_sent(stream, 0);
}

void output_note_sent(struct stream *stream, size_t size)
{
    struct output_share *share = &stream->output_share;
    bool lags = share->pinned >= LAGGING_FROM && stream->state != STREAM_CLOSED;
    share->progress += size;
    if (!lags || share->progress >= LEAST_PROGRESS)
        list_remove(&share->lagging);
    if (!lags || list_is_linked(&share->lagging))
        return;
    share->progress = 0;
    share->since_ms = stream->env->now_ms;
    list_push(&stream->env->output_budget.lagging, &share->lagging);
}

void output_forfeit(struct stream *stream)
{
    struct output_share *share = &stream->output_share;
    list_remove(&share->lagging);
    share->forfeited = share->pinned;
    stream->env->output_budget.forfeited += share->forfeited;
}

void output_forget(struct stream *stream)
{
    stream->env->output_budget.forfeited -= stream->output_share.forfeited;
}

/* A kernel's buffer may hold megabytes, and takes no more until a good part of them has gone. */
static bool has_progressed_unseen(struct stream *stream)
{
    struct output_share *share = &stream->output_share;
    if (!stream->transport->taken_while_full)
        return false;
    size_t fresh = stream->transport->taken_while_full(stream) - share->credited;
    share->credited += fresh;
    output_note_sent(stream, fresh);
    return share->since_ms == stream->env->now_ms;
}

/* Closes streams that have lagged for `stall_ms`, until what stays is below `target`. */
static void evict(struct env *env, size_t target, int64_t stall_ms)
{
    struct output_budget *budget = &env->output_budget;
    struct stream *stream;
    while (budget->pinned >= target + budget->forfeited &&
           (stream = list_first(&budget->lagging, struct stream, output_share.lagging)) &&
           env->now_ms - stream->output_share.since_ms >= stall_ms) {
        if (stall_ms > 0 && has_progressed_unseen(stream))
            continue;
        stream->failure = "its output stays unread while others need the memory";
        log_warn("Closing the connection with %s: %s", stream->peer.text, stream->failure);
        stream_close(stream);
    }
}

void output_budget_reclaim(struct env *env)
{
    if (output_budget_is_full(env))
        evict(env, env->output_budget.most / 4 * 3, STALLED_AFTER_MS);
}

void output_budget_enforce(struct env *env)
{
    evict(env, 2 * env->output_budget.most, 0);
}
