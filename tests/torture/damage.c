/* The trials in which the file is damaged at rest. The check must not die, and must not pass a
 * store that has lost anything. The broker must serve nothing wrong, and drop nothing without
 * saying so. And what is salvaged must be a sound store that works. */
#include "tests/torture/trial.h"

#include "storage/lmdb/folder.h"
#include "storage/lmdb/pages.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#define STEPS 80
#define CASES_PER_SEED 50

enum outcome {
    OUTCOME_UNHARMED = 10,
    OUTCOME_STALLED, /* it says where, and serves the rest */
    OUTCOME_STOPPED, /* or refuses to start */
    OUTCOME_UNDONE,  /* it warns that it has gone back one commit */
    OUTCOME_CRASHED, /* inside LMDB, which only a large store is handed unchecked */
    OUTCOME_END,
};

/* In memory that children share. */
struct tally {
    int64_t findings; /* of the case under way */
    int64_t cases, found, outcomes[OUTCOME_END], owed, missing;
};

struct run {
    struct history history;
    struct world dice;
    struct tally *tally;
    VEC(int64_t) pages; /* that are in use */
    struct scan scan;

    /* The case: a byte to change, or else a length. */
    int64_t offset;
    uint8_t mask;
};

/* The linker puts this in the place of scan_briefly(), so that a small store can be started as a
 * large one is. */
static bool seems_large;

enum err __real_scan_briefly(const char *path, size_t most_pages, struct error *error);
enum err __wrap_scan_briefly(const char *path, size_t most_pages, struct error *error);

enum err __wrap_scan_briefly(const char *path, size_t most_pages, struct error *error)
{
    return __real_scan_briefly(path, seems_large ? 0 : most_pages, error);
}

static char *damaged_folder(const struct run *run)
{
    char *folder = trial_folder("damaged");
    char *path = folder_store_path(folder);
    disk_rebuild(folder, OUTAGE_KEEPS_ALL, 0);
    int file = open(path, O_RDWR | O_CLOEXEC);
    uint8_t byte;
    if (run->mask)
        cr_assert(pread(file, &byte, 1, run->offset) == 1 &&
                  pwrite(file, &(uint8_t){byte ^ run->mask}, 1, run->offset) == 1);
    else
        cr_assert(ftruncate(file, run->offset) == 0);
    close(file);
    free(path);
    return folder;
}

static int salvage(void *context)
{
    const struct run *run = context;
    struct error finding;
    char *folder = damaged_folder(run);
    char *salvaged = trial_folder("salvaged");
    int64_t findings = trial_inspection(folder, COPY_WHAT_IS_SOUND, salvaged, &finding);
    run->tally->findings = findings;
    if (findings < 0) {
        cr_assert(strstr(finding.message, "has storage format"), "%s", finding.message);
        return EXIT_SUCCESS;
    }
    cr_assert(trial_inspection(salvaged, COPY_NOTHING, NULL, &finding) == 0,
              "What was salvaged is not sound: %s", finding.message);
    cr_assert(rename(folder_store_path(salvaged), folder_store_path(folder)) == 0);
    struct verdict verdict =
        check_store(&run->history, folder, findings > 0 ? RIGOUR_SALVAGED : RIGOUR_FULL);
    run->tally->owed += verdict.owed;
    run->tally->missing += verdict.missing;
    return EXIT_SUCCESS;
}

static void on_stopped(UNUSED void *context, const char *message)
{
    if (strstr(message, "geminga.mdb") &&
        (strstr(message, "store salvage") || strstr(message, "has storage format")))
        _exit(OUTCOME_STOPPED);
    if (trial_complaints()->undone)
        _exit(OUTCOME_UNDONE);
}

static int serve(void *context)
{
    const struct run *run = context;
    *trial_complaints() = (struct complaints){0};
    trial_on_death(on_stopped, NULL);
#ifdef __SANITIZE_ADDRESS__
    /* A crash is then counted, and its report would only alarm. */
    if (seems_large)
        __sanitizer_set_report_fd((void *)(intptr_t)open("/dev/null", O_WRONLY | O_CLOEXEC));
#endif
    struct verdict verdict = check_store(&run->history, damaged_folder(run), RIGOUR_DAMAGED);
    cr_assert(!verdict.stuck || trial_complaints()->advised, "Delivery has stopped in silence");
    return trial_complaints()->undone ? OUTCOME_UNDONE
           : verdict.stuck            ? OUTCOME_STALLED
                                      : OUTCOME_UNHARMED;
}

static void try_case(struct run *run)
{
    struct tally *tally = run->tally;
    int code = trial_fork(salvage, run);
    cr_assert(code == EXIT_SUCCESS, "Salvaging ended with %d", code);
    seems_large = tally->cases % 2;
    code = trial_fork(serve, run);
    if (code == EXIT_FAILURE) /* the broker's own, for a fault in its map */
        code = OUTCOME_STOPPED;
    bool crashed = seems_large && (code == 128 + SIGABRT || code == 128 + SIGSEGV);
    seems_large = false;
    if (crashed) {
        cr_assert(trial_fork(serve, run) == OUTCOME_STOPPED,
                  "The broker has crashed, and not for a page that it left unchecked");
        code = OUTCOME_CRASHED;
    }
    cr_assert(code >= OUTCOME_UNHARMED && code < OUTCOME_END, "The broker ended with %d", code);
    cr_assert(code == OUTCOME_UNHARMED || tally->findings != 0,
              "The check has passed a store that the broker stumbles over");
    tally->cases++;
    tally->found += tally->findings != 0;
    tally->outcomes[code]++;
}

static int64_t pick(struct run *run, int64_t limit)
{
    return world_random(&run->dice, limit);
}

/* Most of a file is payload, so the bytes that give it its shape get more than their share. */
static int64_t pick_byte(struct run *run)
{
    const struct scan *scan = &run->scan;
    int64_t aim = pick(run, 10);
    if (aim == 0)
        return pick(run, scan->file_size);
    if (aim == 1)
        return pick(run, HEADER_PAGES) * scan->page_size + pick(run, sizeof(struct file_header));
    if (aim < 5) {
        enum table table = pick(run, 2) ? TABLE_INTAKE + pick(run, 3) : pick(run, TABLE_COUNT);
        if (scan->items[table].count == 0)
            return pick_byte(run);
        const struct scan_item *item =
            &scan->items[table].items[pick(run, scan->items[table].count)];
        return item->offset - (int64_t)sizeof(struct page) +
               pick(run, item->size + sizeof(struct page));
    }
    int64_t number = run->pages.items[pick(run, run->pages.count)];
    struct page *page = page_read(scan, number);
    if (!page)
        return pick_byte(run);
    struct node node;
    cr_assert(page_node(scan, page, pick(run, page_node_count(scan, page)), &node));
    int64_t at = aim < 7 ? pick(run, page->lower)
                         : node.key - (uint8_t *)page - 8 + pick(run, min(node.size, 80));
    free(page);
    return number * scan->page_size + at;
}

static void watch(UNUSED void *context, const char *folder)
{
    disk_watch(folder, (struct disk_plan){0});
}

static void on_damage(UNUSED void *context, const char *what)
{
    cr_assert(false, "The store is damaged to begin with: %s", what);
}

static void try_seed(struct tally *tally, int64_t seed, bool cuts)
{
    struct error error;
    struct run run = {.dice.random = seed, .tally = tally};
    workload_run(&run.history, seed, STEPS, watch, NULL);
    if (seed % 2 == 0)
        sim_restart(run.history.sim);
    disk_freeze();
    run.scan = (struct scan){"geminga.mdb", on_damage, .file = -1};
    cr_assert(scan_open(&run.scan, &error) == OK, "%s", error.message);
    seqset_each(number, &run.scan.used)
        vec_push(&run.pages, number);

    int64_t size = run.scan.file_size;
    for (int i = 0; i < CASES_PER_SEED; i++) {
        run.mask = cuts ? 0 : pick(&run, 2) ? 1 << pick(&run, 8) : 1 + pick(&run, 255);
        run.offset = !cuts   ? pick_byte(&run)
                     : i < 5 ? i * run.scan.page_size / 2
                     : i % 2 ? size - 1 - pick(&run, 8 * run.scan.page_size)
                             : pick(&run, size / run.scan.page_size) * run.scan.page_size;
        trial_describe("seed %" PRId64 ", byte %" PRId64 ", mask %d", seed, run.offset, run.mask);
        try_case(&run);
    }
    scan_close(&run.scan);
    vec_free(&run.pages);
    disk_unwatch();
    workload_free(&run.history);
}

static void try_seeds(int64_t first, int64_t end, bool cuts)
{
    struct tally *tally =
        mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cr_assert(tally != MAP_FAILED);
    for (int64_t seed = first; seed < end; seed++)
        try_seed(tally, seed, cuts);
    const int64_t *outcomes = tally->outcomes;
    printf("%s: %" PRId64 ", of which the check found %" PRId64
           ". The broker was unharmed by %" PRId64 ", stalled at %" PRId64 ", stopped for %" PRId64
           ", undid a commit for %" PRId64 " and crashed on %" PRId64 ". Salvage kept %" PRId64
           " of %" PRId64 " deliveries\n",
           cuts ? "Truncations" : "Flipped bytes", tally->cases, tally->found,
           outcomes[OUTCOME_UNHARMED], outcomes[OUTCOME_STALLED], outcomes[OUTCOME_STOPPED],
           outcomes[OUTCOME_UNDONE], outcomes[OUTCOME_CRASHED], tally->owed - tally->missing,
           tally->owed);
    munmap(tally, sizeof(*tally));
}

void trial_flips(int64_t first, int64_t end)
{
    try_seeds(first, end, false);
}

void trial_cuts(int64_t first, int64_t end)
{
    try_seeds(first, end, true);
}
