/* The real loop. */
#include "tests/support/world.h"

#include "base/io/loop.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

Test(loop, takes_none_of_the_standard_descriptors)
{
    close(STDIN_FILENO);
    struct loop *loop = loop_new();
    expect_int(read(STDIN_FILENO, &(char){0}, 1), 0);
    loop_free(loop);
}

struct sleeper {
    struct loop *loop;
    int64_t woke_ms, seen_ms;
};

static void look_at_the_clock(void *owner)
{
    struct sleeper *sleeper = owner;
    sleeper->seen_ms = loop_env(sleeper->loop)->now_ms;
    loop_stop(sleeper->loop);
}

/* The env's clock is read before a turn, so one that sleeps stands for a long wait. */
static bool sleep_and_interrupt(void *owner)
{
    struct sleeper *sleeper = owner;
    usleep(5000);
    sleeper->woke_ms = clock_now_us() / 1000;
    raise(SIGTERM);
    return false;
}

Test(loop, a_callback_sees_the_time_after_the_wait)
{
    struct sleeper sleeper = {.loop = loop_new()};
    loop_run(sleeper.loop, &(struct loop_handler){sleep_and_interrupt, look_at_the_clock},
             &sleeper);
    cr_assert(sleeper.seen_ms >= sleeper.woke_ms);
    loop_free(sleeper.loop);
}

/* Keeps the thread busy for 60 ms of its own clock, however long that takes. */
static bool spin_once(void *loop)
{
    for (clock_t start = clock(); clock() - start < 60 * CLOCKS_PER_SEC / 1000;)
        continue;
    loop_stop(loop);
    return true;
}

Test(loop, counts_a_slow_turn)
{
    struct loop *loop = loop_new();
    loop_run(loop, &(struct loop_handler){.turn = spin_once}, loop);
    cr_assert(loop_env(loop)->turn_times.longest_us > SLOW_TURN_US);
    expect_int(loop_env(loop)->turn_times.slow, 1);
    loop_free(loop);
}
