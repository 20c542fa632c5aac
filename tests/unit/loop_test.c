/* The real loop. */
#include "tests/support/world.h"

#include "base/io/loop.h"

#include <signal.h>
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
