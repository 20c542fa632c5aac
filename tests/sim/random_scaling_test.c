/* Random splits, merges and crashes, under keyed traffic. */
#include "tests/support/folders.h"
#include "tests/support/scaling.h"

static void run_seed(int64_t seed)
{
    struct sim *sim = scaling_sim(seed);
    struct scaling scaling;
    sim_boot(sim);
    scaling_begin(&scaling, sim);
    for (int step = 0; step < 80; step++)
        scaling_step(&scaling);
    sim_halt(sim);
    expect_text(folder_inspect(sim->world.folder, NULL), "");
    sim_boot(sim);
    scaling_check(&scaling, sim);
    scaling_free(&scaling);
    sim_stop(sim);
}

Test(random_scaling, each_key_stays_in_order_and_nothing_is_lost)
{
    sim_each_seed(8, run_seed);
}
