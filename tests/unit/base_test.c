#include "tests/support/world.h"

#include "base/bytes.h"
#include "base/histogram.h"
#include "base/meter.h"
#include "base/seqset.h"
#include "base/timer.h"

#define SPAN (3 * SEQSET_CHUNK_BITS)

static void expect_same(const struct seqset *set, const bool *model)
{
    int64_t count = 0;
    int64_t runs = 0;
    int64_t next = SEQ_NONE;
    int64_t next_absent = SPAN;
    bool same = true;
    for (int64_t seq = SPAN - 1; seq >= 0; seq--) {
        *(model[seq] ? &next : &next_absent) = seq;
        count += model[seq];
        runs += model[seq] && (seq == 0 || !model[seq - 1]);
        same &= seqset_has(set, seq) == model[seq] && seqset_next(set, seq) == next &&
                seqset_next_absent(set, seq) == next_absent;
    }
    cr_assert(same);
    expect_int(set->count, count);
    expect_int(seqset_count_runs(set), runs);
}

Test(seqset, agrees_with_an_array_of_booleans)
{
    struct world world = {.random = 7};
    struct seqset set = {0};
    static bool model[SPAN];
    for (int round = 0; round < 120; round++) {
        int64_t from = world_random(&world, SPAN);
        int64_t to = min(SPAN, from + world_random(&world, round % 2 ? SPAN : 70));
        bool adding = world_random(&world, 3) > 0;
        for (int64_t seq = from; seq < to; model[seq++] = adding)
            INVARIANT((adding ? seqset_add(&set, seq) : seqset_remove(&set, seq)) ==
                      (model[seq] != adding));
        if (round % 10 == 9) {
            seqset_remove_below(&set, from);
            memset(model, 0, from);
        }
        expect_same(&set, model);
    }

    struct seqset copy = {0};
    for (int64_t number = 0; number < SPAN / SEQSET_CHUNK_BITS; number++) {
        uint64_t words[SEQSET_CHUNK_WORDS];
        seqset_export(&set, number, words);
        seqset_import(&copy, number, words);
    }
    expect_same(&copy, model);
    seqset_clear(&copy);
    seqset_clear(&set);
}

struct alarm {
    struct timer timer;
    struct env *env;
    int64_t *last_rank, rank, fired_ms;
};

static void on_alarm(struct timer *timer)
{
    struct alarm *alarm = container_of(timer, struct alarm, timer);
    cr_assert(alarm->rank > *alarm->last_rank);
    *alarm->last_rank = alarm->rank;
    alarm->fired_ms = alarm->env->now_ms;
}

Test(timer, fire_on_time_and_ties_in_the_order_started)
{
    struct world world = {.random = 3};
    struct env env;
    env_init(&env, NULL);
    struct alarm alarms[200];
    int64_t last_rank = -1;
    for (int64_t i = 0; i < 200; i++) {
        int64_t delay_ms = 1 + world_random(&world, 20);
        alarms[i] = (struct alarm){{.fire = on_alarm}, &env, &last_rank, delay_ms * 1000 + i, 0};
        timer_start(&env, &alarms[i].timer, 50);
        timer_start_within(&env, &alarms[i].timer, delay_ms);
        timer_start_within(&env, &alarms[i].timer, 40);
    }
    for (size_t i = 0; i < 200; i += 3)
        timer_stop(&env, &alarms[i].timer);
    while ((env.now_ms = env_next_turn_ms(&env)) != NEVER)
        env_begin_turn(&env);
    for (size_t i = 0; i < 200; i++)
        expect_int(alarms[i].fired_ms, i % 3 ? alarms[i].rank / 1000 : 0);
    env_destroy(&env);
}

Test(crc32c, matches_the_standard_check_value_whole_or_in_parts)
{
    expect_int(crc32c(0, "123456789", 9), 0xe3069283);
    expect_int(crc32c(crc32c(0, "1234", 4), "56789", 5), 0xe3069283);
}

Test(histogram, percentiles_are_within_one_percent)
{
    struct histogram *histogram = NEW(struct histogram);
    for (int64_t value = 1; value <= 100000; value++)
        histogram_add(histogram, value, 1);
    expect_int(histogram_percentile(histogram, 0.1), 100);
    cr_assert(llabs(histogram_percentile(histogram, 50) - 50000) < 500);
    cr_assert(llabs(histogram_percentile(histogram, 99) - 99000) < 990);
    expect_int(histogram_percentile(histogram, 100), 100000);
    histogram_add(histogram, INT64_MAX, 1);
    expect_int(histogram_percentile(histogram, 100), INT64_MAX);
    free(histogram);
}

Test(meter, follows_a_steady_rate_and_falls_to_zero)
{
    struct meter meter = {0};
    int64_t now_ms = 1000;
    for (; now_ms < 23000; now_ms += 10)
        meter_add(&meter, now_ms, 1, 50);
    expect_int((int64_t)meter_rate(&meter, now_ms).messages, 100);
    expect_int((int64_t)meter_rate(&meter, now_ms).bytes, 5000);
    expect_int((int64_t)meter_rate(&meter, now_ms + 10000).bytes, 0);
    expect_int(meter.total.messages, 2200);
}

Test(text, only_well_formed_utf8_passes)
{
    cr_assert(text_is_utf8("aé€😀"));
    const char *bad[] = {"\x80",         "\xc0\xaf",         "\xe2\x82",
                         "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"};
    for (size_t i = 0; i < LENGTH(bad); i++)
        cr_assert(!text_is_utf8(bad[i]), "Case %zu", i);
    char text[] = "é\xe2\x82x";
    text_mend_utf8(text);
    expect_text(text, "é??x");
}
