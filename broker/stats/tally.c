#include "broker/stats/tally.h"

/* A period's number is never 0, and nor is that of the one before it. */
#define FIRST_PERIOD 2

static const int64_t latency_bounds_us[LATENCY_BUCKETS - 1] = {500,   1000,   5000,   10000,  20000,
                                                               50000, 100000, 200000, 1000000};
static const int64_t size_bounds[SIZE_BUCKETS - 1] = {128,     512,      KIB,       2 * KIB,
                                                      4 * KIB, 16 * KIB, 100 * KIB, MIB};

/* A run is the entries that one topic has appended in a row, at one reading of the clock. They
 * count in the period in which they were appended. */
struct write_run {
    uint32_t period, index, entries;
    int64_t barrier;
    int64_t appended_us, submitted_us;
};

void tally_book_init(struct tally_book *book, struct env *env, struct store *store,
                     int64_t period_s)
{
    *book = (struct tally_book){
        .env = env,
        .store = store,
        .period_ms = SECONDS(period_s),
        .period_end_ms = env->now_ms + SECONDS(period_s),
        .period = FIRST_PERIOD,
    };
}

static void page_free(struct tally_page *page)
{
    vec_free(&page->tallies);
    free(page->latency_us);
    *page = (struct tally_page){0};
}

void tally_book_free(struct tally_book *book)
{
    page_free(&book->pages[0]);
    page_free(&book->pages[1]);
    vec_free(&book->runs);
}

/* Periods */

static void turn_pages(struct tally_book *book)
{
    int64_t passed = (book->env->now_ms - book->period_end_ms) / book->period_ms + 1;
    book->period += (uint32_t)passed;
    book->period_end_ms += passed * book->period_ms;
    for (size_t i = 0; i < LENGTH(book->pages); i++)
        if (book->pages[i].period < book->period - 1)
            page_free(&book->pages[i]);
}

uint32_t tally_period(struct tally_book *book)
{
    if (book->env->now_ms >= book->period_end_ms)
        turn_pages(book);
    return book->period;
}

static struct topic_tally *current_tally(struct tally_book *book, struct tally_places *places)
{
    uint32_t period = tally_period(book), side = period % 2;
    struct tally_page *page = &book->pages[side];
    if (places->period[side] != period) {
        places->period[side] = page->period = period;
        places->index[side] = (uint32_t)page->tallies.count;
        vec_push(&page->tallies, (struct topic_tally){0});
    }
    return &page->tallies.items[places->index[side]];
}

const struct topic_tally *tally_last(struct tally_book *book, const struct tally_places *places)
{
    uint32_t period = tally_period(book) - 1, side = period % 2;
    return places->period[side] == period ? &book->pages[side].tallies.items[places->index[side]]
                                          : NULL;
}

const struct histogram *tally_last_latencies(struct tally_book *book)
{
    return book->pages[(tally_period(book) - 1) % 2].latency_us;
}

/* Counting */

/* Reads the clock once a turn. After that, the readings that keep the turn short will do. */
static int64_t recent_us(struct tally_book *book)
{
    struct env *env = book->env;
    if (book->stamped_turn != env->turn.number || !env->clock_us) {
        book->stamped_turn = env->turn.number;
        book->stamp_us = env_now_us(env);
    }
    return max(book->stamp_us, env->turn.now_us);
}

void tally_write(struct tally_book *book, struct tally_places *places, int64_t size)
{
    struct topic_tally *tally = current_tally(book, places);
    tally->size[tally_bucket(size_bounds, SIZE_BUCKETS, size)]++;
    tally->bytes += size;

    struct write_run run = {.period = book->period,
                            .index = places->index[book->period % 2],
                            .entries = 1,
                            .barrier = store_next_barrier(book->store),
                            .appended_us = recent_us(book)};
    struct write_run *last = book->runs.count > 0 ? vec_last(&book->runs) : NULL;
    if (last && last->index == run.index && last->period == run.period &&
        last->barrier == run.barrier && last->appended_us == run.appended_us)
        last->entries++;
    else
        vec_push(&book->runs, run);
}

void tally_read(struct tally_book *book, struct tally_places *places)
{
    current_tally(book, places)->reads++;
}

static void count_run(struct tally_book *book, const struct write_run *run, int64_t now_us)
{
    int64_t write_us = max(now_us - run->appended_us, 0);
    int64_t ledger_us = min(now_us - run->submitted_us, write_us);
    book->writes += run->entries;
    book->write_us += write_us * run->entries;
    struct tally_page *page = &book->pages[run->period % 2];
    if (page->period != run->period)
        return;
    struct topic_tally *tally = &page->tallies.items[run->index];
    tally->write_latency[tally_bucket(latency_bounds_us, LATENCY_BUCKETS, write_us)] +=
        run->entries;
    tally->ledger_latency[tally_bucket(latency_bounds_us, LATENCY_BUCKETS, ledger_us)] +=
        run->entries;
    tally->write_us += write_us * run->entries;
    tally->ledger_us += ledger_us * run->entries;
    if (!page->latency_us)
        page->latency_us = NEW(struct histogram);
    histogram_add(page->latency_us, write_us, run->entries);
}

static bool next_is_submitted(const struct tally_book *book)
{
    return book->submitted_runs < book->runs.count &&
           book->runs.items[book->submitted_runs].barrier < store_next_barrier(book->store);
}

static bool is_on_disk(const struct tally_book *book, size_t run)
{
    return run < book->submitted_runs &&
           store_has_passed(book->store, book->runs.items[run].barrier);
}

void tally_book_follow_commits(struct tally_book *book)
{
    if (!next_is_submitted(book) && !is_on_disk(book, 0))
        return;
    int64_t now_us = env_now_us(book->env);
    while (next_is_submitted(book))
        book->runs.items[book->submitted_runs++].submitted_us = now_us;
    size_t done = 0;
    while (is_on_disk(book, done))
        count_run(book, &book->runs.items[done++], now_us);
    vec_remove(&book->runs, 0, done);
    book->submitted_runs -= done;
}
