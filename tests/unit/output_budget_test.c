/* Who is closed when the output of all streams together takes too much memory. */
#include "tests/support/world.h"

#include "base/stream.h"

struct reader {
    struct stream stream;
    size_t taken;
};

static void do_nothing(UNUSED struct stream *stream)
{
}

static size_t taken_while_full(struct stream *stream)
{
    return container_of(stream, struct reader, stream)->taken;
}

Test(output_budget, a_client_that_reads_from_a_full_kernel_buffer_is_not_taken_for_stalled)
{
    static const struct stream_transport transport = {
        .flush = do_nothing, .close = do_nothing, .taken_while_full = taken_while_full};
    struct env env;
    env_init(&env, NULL);
    env.output_budget.most = MIB + MIB / 4;
    struct reader slow = {0}, deaf = {0}, *both[] = {&slow, &deaf};
    for (size_t i = 0; i < LENGTH(both); i++) {
        stream_init(&both[i]->stream, &env, &transport);
        stream_reserve(&both[i]->stream, MIB);
    }
    streams_flush(&env);

    for (int second = 0; second < 30; second++) {
        env.now_ms += SECONDS(1);
        slow.taken += 30 * KIB;
        output_budget_reclaim(&env);
    }
    cr_assert(!stream_is_closed(&slow.stream) && stream_is_closed(&deaf.stream));
    for (int second = 0; second < 10; second++) {
        env.now_ms += SECONDS(1);
        output_budget_reclaim(&env);
    }
    cr_assert(stream_is_closed(&slow.stream));

    for (size_t i = 0; i < LENGTH(both); i++)
        stream_closed(&both[i]->stream);
    env_destroy(&env);
}
